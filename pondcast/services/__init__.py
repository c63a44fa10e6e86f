"""The four services: ingest, forecast, alert and api. They meet only in the store."""
