"""What every layer needs: the user-facing error, digests, files and the result tables."""
