"""A large model teaches a small one: teachers, their stored outputs, and the student."""
