"""Reading and writing the ledger, with one module for each group of tables."""
