"""Reading and editing the failure ledger."""
