"""In-memory containers for response data, and the rules for comparing labels and names."""
