"""What the methods stand on: the learner, the one loop, and the parts that it draws on."""
