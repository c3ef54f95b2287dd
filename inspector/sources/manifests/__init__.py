"""Static pod manifests, from a folder or a URL that the user gave."""
