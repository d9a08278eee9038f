"""What comes with a dataset's texts: labels, weights and further inputs."""
