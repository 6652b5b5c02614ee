"""The local judge, which finds corrections without a language model. No Django."""
