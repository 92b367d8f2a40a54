"""What every stage needs: config, clock, errors, the workspace and the executor."""
