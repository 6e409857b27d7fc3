"""Training and distillation: `train_model`, `RelationTrainer` and their collaborators."""
