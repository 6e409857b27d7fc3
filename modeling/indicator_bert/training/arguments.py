"""`TrainingArguments` with defaults that suit relation models and the available hardware."""

from dataclasses import dataclass, field, fields

import torch
from transformers import TrainingArguments

from ..model.example import InputError
from ..model.hardware import has_fast_bf16


@dataclass
class RelationArguments(TrainingArguments):
    """`TrainingArguments` with the defaults of the `default` recipe.

    Args:
        learning_rate: The peak learning rate of the encoder's top layer.
        head_learning_rate: The peak learning rate of the parameters outside the encoder. None means `learning_rate`.
        layer_decay: The ratio of each encoder layer's learning rate to that of the layer above.
        encoder_layers: The number of lower encoder layers to keep. The trainer removes the others from the model.
        frozen_layers: The number of lower encoder layers that are not trained. From 1, the embeddings are frozen too.
        syntax_learning_rate: The peak learning rate of the syntax embeddings.
        head_l2: The weight of an L2 penalty on the head's matrices.
        balance_classes: Whether to sample the rows of rare labels more often.
        cuda_graphs: Whether to replay the forward and backward pass as a CUDA graph, on one GPU.
        bf16: None selects bf16 where the hardware computes it natively.
        eval_strategy: None evaluates after each epoch if there is a validation set.

    Raises:
        InputError: `label_smoothing_factor` is set, or `balance_classes` is combined with another sampling strategy.
    """

    learning_rate: float = field(default=6e-5, metadata={"help": "the peak learning rate of the top layer"})
    head_learning_rate: float | None = field(
        default=None, metadata={"help": "the learning rate outside the encoder (default: --learning_rate)"}
    )
    layer_decay: float = field(default=0.9, metadata={"help": "each layer's learning rate over the next one's"})
    encoder_layers: int | None = field(
        default=None, metadata={"help": "keep only this many of the encoder's lower layers (default: all)"}
    )
    frozen_layers: int = field(default=0, metadata={"help": "do not train the embeddings and this many lower layers"})
    syntax_learning_rate: float = field(default=1e-4, metadata={"help": "the syntax embeddings' learning rate"})
    head_l2: float = field(default=0.0, metadata={"help": "the weight of an L2 penalty on the head's matrices"})
    balance_classes: bool = field(default=False, metadata={"help": "sample the rows of rare labels more often"})
    cuda_graphs: bool = field(default=True, metadata={"help": "on one GPU, replay each pass as a CUDA graph"})
    num_train_epochs: float = field(default=5.0, metadata={"help": "the number of epochs"})
    per_device_train_batch_size: int = field(default=32, metadata={"help": "the rows per batch and device"})
    per_device_eval_batch_size: int = 64
    warmup_steps: float = 0.1
    weight_decay: float = 0.01
    optim: str = "adamw_torch_fused"
    train_sampling_strategy: str = "group_by_length"
    bf16: bool | None = field(
        default=None, metadata={"help": "train in bf16 (default: if the hardware has it)", "nargs": "?", "const": True}
    )
    eval_strategy: str | None = field(
        default=None, metadata={"help": "no, steps or epoch (default: epoch, if there is a validation set)"}
    )
    save_strategy: str = "epoch"
    save_total_limit: int | None = 1
    logging_strategy: str = "epoch"
    # True forces a device synchronization per step.
    logging_nan_inf_filter: bool = False
    disable_tqdm: bool | None = False
    resume_from_checkpoint: str | None = field(
        default=None,
        metadata={
            "help": "resume from this checkpoint directory; without a value, from the last one",
            "aliases": "--resume",
            "nargs": "?",
            "const": "true",
        },
    )
    ddp_find_unused_parameters: bool | None = False

    def __post_init__(self) -> None:
        if self.balance_classes and self.train_sampling_strategy != "group_by_length":
            raise InputError("--balance_classes needs the default --train_sampling_strategy, group_by_length.")
        if self.label_smoothing_factor:
            raise InputError("The losses have no label smoothing. Remove --label_smoothing_factor.")
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        self.use_cpu: bool = self.use_cpu or accelerator is None
        if self.bf16 is None:
            self.bf16 = not self.fp16 and has_fast_bf16("cpu" if self.use_cpu or not accelerator else accelerator.type)
        if self.eval_strategy is None and self._requires_evaluation():
            self.eval_strategy = "epoch"
        # `RelationTrainer` replaces the default once it knows whether there is a validation set.
        self.has_default_eval_strategy = self.eval_strategy is None
        self.eval_strategy = self.eval_strategy or "no"
        has_default_accelerator_config = self.accelerator_config is None
        super().__post_init__()
        if has_default_accelerator_config:
            self.accelerator_config.non_blocking = self.device.type == "cuda" and self.dataloader_pin_memory

    @classmethod
    def from_training_arguments(cls, args: TrainingArguments) -> "RelationArguments":
        """Return the values of `args`, with automatic bf16 and grouping by length in place of its defaults."""
        values = {option.name: getattr(args, option.name) for option in fields(TrainingArguments) if option.init}
        values["bf16"] = args.bf16 or None
        if args.train_sampling_strategy == "random":
            del values["train_sampling_strategy"]
        converted = cls(**values, layer_decay=1.0)
        # A subclass of `TrainingArguments` has further attributes, which a subclass of the trainer reads.
        for name in vars(args).keys() - vars(converted).keys():
            setattr(converted, name, getattr(args, name))
        return converted

    def _requires_evaluation(self) -> bool:
        uses_metric_schedule = self.lr_scheduler_type in ("reduce_lr_on_plateau", "greedy")
        return self.load_best_model_at_end or self.save_strategy == "best" or uses_metric_schedule
