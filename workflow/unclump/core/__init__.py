"""The vocabulary: objects, examples, samples, settings and errors."""
