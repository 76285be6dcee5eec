"""What a campaign leaves for people: tables, the manifest, the page and the last words."""
