"""Finding and classifying elements: one network proposes circles, and a second looks at each."""
