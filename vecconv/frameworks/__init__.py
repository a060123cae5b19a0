"""How applications lay out their documents in each store. See docs/move-an-application.md."""
