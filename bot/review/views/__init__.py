"""What the ledger says, as plain rows and sentences that any format can render."""
