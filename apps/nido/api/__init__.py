"""The JSON API that laptops use to upload transcripts and submit judgements."""
