"""The parts of `InputEncoder` and of the datasets: arrays, batches and nests of labels."""
