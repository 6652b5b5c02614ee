"""The local judge: free, private and cautious. No Django."""
