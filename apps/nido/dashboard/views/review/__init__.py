"""Views for the review page: deciding a proposal, its backtest, and repairs by an agent."""
