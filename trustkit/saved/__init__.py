"""What each result holds, and the migrations that bring a loaded one to today's format."""
