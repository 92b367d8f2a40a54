"""What every other package needs: config, clock, errors, the workspace and the executor."""
