"""What a person reads. `views` turns the ledger into plain rows and sentences; `text` and `html` render them."""
