"""The `Trainer` subclass. Its overrides connect the stock loop to the other modules of this package."""

import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch import nn
from torch.utils.data import Sampler, SequentialSampler
from transformers import PreTrainedModel, PreTrainedTokenizerBase, Trainer, TrainingArguments
from transformers.trainer_utils import EvalLoopOutput, IntervalStrategy, PredictionOutput, TrainOutput

from ..hub_card.card import ModelCardMetadata, write_card
from ..hub_card.files import write_endpoint_files
from ..hub_card.push import check_destination, push_model
from . import adapters, checkpointing
from .arguments import RelationArguments
from .cuda_graphs import Batch, CudaGraphRunner, can_use_graphs, disable_cudnn_attention
from .data_sets import Rows, are_features, argsort_lengths, map_datasets, materialize_rows, restore_order
from .encoder_layers import freeze_bottom_layers, remove_top_layers
from .metrics import BatchedMetrics
from .optimization import EmbeddingSubset, check_optimizer_state, compute_l2_penalty, create_parameter_groups
from .output_directory import get_destination, get_result_file_times, replace_model
from .sampling import EpochSampler
from .suspect_labels import INDEX_COLUMN, LogitRecorder
from .tasks import get_task_class

# A CUDA graph or a compiled model serves one padded length, so lengths are rounded up to a multiple of this.
LENGTH_MULTIPLE = 16


class RelationTrainer(Trainer):
    """A `Trainer` that builds its own features, collator and metrics, and calibrates the model after training.

    >>> trainer = RelationTrainer(model, RelationArguments("runs/mine"), train_dataset=read_examples("train.csv"))
    >>> trainer.train()
    >>> trainer.evaluate(read_examples("test.csv"))["eval_macro_f1"]

    Args:
        model: A relation model, or a peft model around one. Give this or `model_init`.
        args: `RelationArguments`, or plain `TrainingArguments`, which get bf16 and grouping by length.
        data_collator: The function from feature rows to a batch. The default is a `RelationDataCollator`.
        train_dataset: Examples or any rows with a text, two entities and a label; for extraction, documents.
        eval_dataset: Such rows, or a dict of several sets of them. They are evaluated and calibrate the model.
        processing_class: The tokenizer. The default is the model's.
        model_init: A function that creates the model for each call of `train`.
        teacher_probabilities: An array of shape (training rows, labels) to learn instead of the rows' labels.
        **kwargs: The other parameters of `Trainer`.

    Attributes:
        card: The model card's metadata.
        result_files: The text of further files, by name, that `save_model` saves in one step with the model.
        checkpoint_directory: The directory of the checkpoints, if it is not `args.output_dir`.
        logit_recorder: If set, it receives the logits of each training batch.

    Raises:
        InputError: A row is invalid, or has a label that the model lacks.
    """

    optimizer: Any
    lr_scheduler: Any
    compute_metrics: Any

    def __init__(
        self,
        model: nn.Module | None = None,
        args: TrainingArguments | None = None,
        data_collator: Callable[..., Any] | None = None,
        train_dataset: Rows | None = None,
        eval_dataset: Rows | Mapping[str, Rows] | None = None,
        processing_class: PreTrainedTokenizerBase | None = None,
        model_init: Callable[..., nn.Module] | None = None,
        *,
        teacher_probabilities: np.ndarray | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(args, RelationArguments):
            args = RelationArguments.from_training_arguments(args) if args else RelationArguments()
        if args.has_default_eval_strategy:
            args.eval_strategy = IntervalStrategy.NO if eval_dataset is None else IntervalStrategy.EPOCH
        self.card = ModelCardMetadata()
        self.result_files: dict[str, str] = {}
        self.checkpoint_directory: Path | None = None
        self.logit_recorder: LogitRecorder | None = None
        self._train_rows = materialize_rows(train_dataset)
        self._eval_rows = map_datasets(materialize_rows, eval_dataset)
        self._teacher_probabilities = teacher_probabilities
        self._custom_tokenizer, self._custom_collator = processing_class, data_collator
        self._has_custom_metrics = kwargs.get("compute_metrics") is not None
        # A user's own step, loss, batches or optimizer may depend on more than the shape of a batch.
        is_customized = data_collator or model_init or kwargs.keys() - {"callbacks", "compute_metrics"}
        self._has_stock_pass = type(self) is RelationTrainer and not is_customized
        self._graph_runner: CudaGraphRunner | None = None
        self._embedding_subset: EmbeddingSubset | None = None
        self._training_context: ExitStack | None = None
        self._stale_result_times: dict[str, int] | None = None
        self._staging_directory: Path | None = None
        self._validation_outputs: dict[int, Any] = {}
        self._evaluated_features: Any = None
        self._fingerprint: dict[str, dict[str, Any]] | None = None
        self._is_initialized = self._is_trial = self._is_validating = False
        super().__init__(
            model, args, data_collator, self._train_rows, self._eval_rows, processing_class, model_init, **kwargs
        )
        self._bind_model(self.model)
        self._is_initialized = True

    def update_arguments(self, values: Mapping[str, Any]) -> None:
        """Set fields of `args` before `train`, including the batch size, of which `Trainer` keeps a copy."""
        for name, value in values.items():
            setattr(self.args, name, value)
        self._train_batch_size = self.args.train_batch_size
        self._apply_encoder_layers(adapters.get_base_model(self.model))

    # Models and features

    def call_model_init(self, trial: Any = None) -> nn.Module:
        """Create a model with `model_init`, and rebuild the features for its config and tokenizer."""
        model = super().call_model_init(trial)
        if self._is_initialized:
            self._bind_model(model)
            self._freeze_layers(model)
        return model

    def _bind_model(self, model: nn.Module) -> None:
        base_model, args = adapters.get_base_model(model), self.args
        config, is_peft_model = base_model.config, adapters.is_peft_model(model)
        tokenizer = base_model.load_tokenizer() if self._custom_tokenizer is None else self._custom_tokenizer
        self.processing_class = self.callback_handler.processing_class = tokenizer
        # `Trainer.train` would do this with a warning.
        config.update({f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")})
        if is_peft_model:
            adapters.unfreeze_heads(model)
        self._apply_encoder_layers(base_model)
        self.task = task = get_task_class(config.task)(base_model, tokenizer)
        self.uses_graphs = (
            self._has_stock_pass and task.supports_cuda_graphs and not is_peft_model and can_use_graphs(model, args)
        )
        multiple = math.gcd(LENGTH_MULTIPLE, config.max_seq_length) if args.torch_compile or self.uses_graphs else 1
        self.data_collator = self._custom_collator or task.create_collator(multiple)
        self.label_names = args.label_names or task.label_names
        if not self._has_custom_metrics:
            self.compute_metrics = task.compute_metrics
            if args.batch_eval_metrics and task.compute_metrics:
                self.compute_metrics = BatchedMetrics(task.compute_metrics)
        with args.main_process_first(desc="building features"):
            if self._train_rows is not None and not are_features(self._train_rows):
                self._train_rows = task.read_rows(self._train_rows)
                self.train_dataset = task.build_training_features(self._train_rows, self._teacher_probabilities)
                self.card.train_rows = len(self._train_rows)
            self.eval_dataset = map_datasets(self._build_sorted_features, self._eval_rows)

    def _apply_encoder_layers(self, model: PreTrainedModel) -> None:
        if self.args.encoder_layers is not None:
            remove_top_layers(model, self.args.encoder_layers)
        self._non_embedding_parameter_count = model.num_parameters(exclude_embeddings=True)

    def _freeze_layers(self, model: nn.Module) -> None:
        """Freeze `args.frozen_layers` until `train` returns."""
        if self.args.frozen_layers and self._training_context is not None:
            base_model = adapters.get_base_model(model)
            self._training_context.enter_context(freeze_bottom_layers(base_model, self.args.frozen_layers))

    def _build_features(self, rows: Rows) -> Dataset:
        return rows if are_features(rows) else self.task.build_features(self.task.read_rows(rows))

    def _build_sorted_features(self, rows: Rows) -> Dataset:
        """Sort by length, which minimizes padding. `row_index` holds each row's index before sorting."""
        if are_features(rows):
            return rows
        features = self._build_features(rows)
        return features.add_column("row_index", np.arange(len(features))).select(argsort_lengths(features))

    def _get_train_sampler(self, train_dataset: Dataset | None = None) -> Sampler[int]:
        if self.args.train_sampling_strategy != "group_by_length":
            return super()._get_train_sampler(train_dataset)
        # `Trainer` has removed the `length` column from `train_dataset`.
        features = self.train_dataset
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        weights = self.task.compute_sampling_weights(features) if self.args.balance_classes else None
        return EpochSampler(features["length"][:], self.get_total_train_batch_size(self.args), seed, weights)

    def _get_eval_sampler(self, eval_dataset: Dataset) -> Sampler[int]:
        return SequentialSampler(eval_dataset)

    # Training

    def train(
        self,
        resume_from_checkpoint: str | Path | bool | None = None,
        trial: Any = None,
        ignore_keys_for_eval: list[str] | None = None,
    ) -> TrainOutput:
        """Train, then evaluate and calibrate the final model on `eval_dataset`, if there is one.

        Args:
            resume_from_checkpoint: A checkpoint directory, or True for the last one in `args.output_dir`.
            trial: The trial of a hyperparameter search, whose model is not calibrated.
            ignore_keys_for_eval: The model outputs to omit from evaluation.

        Returns:
            The step count, the training loss and the timing metrics.

        Raises:
            InputError: Training diverged, or the checkpoint is damaged or is from a run with other data or options.
        """
        if isinstance(resume_from_checkpoint, Path):
            resume_from_checkpoint = str(resume_from_checkpoint)
        if self._embedding_subset:
            # The previous optimizer holds the previous call's copy of the embedding rows.
            self._embedding_subset = self.optimizer = self.lr_scheduler = None
            self.model_wrapped = self.model
        self._stale_result_times = get_result_file_times(Path(self.args.output_dir))
        self._is_trial, self._fingerprint = trial is not None, None
        self._validation_outputs, self.result_files = {}, {}
        self.card.results, self.card.widget = {}, []
        self.task.reset_calibration()
        try:
            with disable_cudnn_attention(), ExitStack() as self._training_context:
                self._freeze_layers(self.model)
                output = super().train(resume_from_checkpoint, trial, ignore_keys_for_eval)
        finally:
            self._graph_runner = self._training_context = None
        if trial is None:
            self._check_final_model()
            self._calibrate_model()
        logged_losses = [entry["loss"] for entry in self.state.log_history if "loss" in entry]
        if resume_from_checkpoint and output.training_loss == 0 and logged_losses:
            # The checkpoint was the run's last, so `Trainer` has averaged the loss over no steps.
            output.metrics["train_loss"] = float(np.mean(logged_losses))
        return output._replace(training_loss=output.metrics["train_loss"])

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        """Create the optimizer with a learning rate per layer. On a CPU it omits the unused word embeddings."""
        if self.optimizer is not None or self.optimizer_cls_and_kwargs is not None:
            return super().create_optimizer(*args, **kwargs)
        model = adapters.get_base_model(self.model)
        self._activate_embedding_subset(model.get_input_embeddings())
        optimizer_class, options = self.get_optimizer_cls_and_kwargs(self.args, self.model)
        groups = create_parameter_groups(model, self.args, self.get_decay_parameter_names(model))
        self.optimizer_cls_and_kwargs: Any = optimizer_class, options | {"params": groups}
        try:
            return super().create_optimizer(*args, **kwargs)
        finally:
            self.optimizer_cls_and_kwargs = None

    def _activate_embedding_subset(self, embedding: nn.Module) -> None:
        is_eager_cpu_run = self.args.device.type == "cpu" and not self.args.torch_compile
        # A user's collator may add tokens that the features lack.
        if self._training_context is None or not is_eager_cpu_run or self._custom_collator:
            return
        # An active subset has frozen the table.
        if isinstance(embedding, nn.Embedding) and embedding.weight.requires_grad:
            token_ids = {token_id for row in self.train_dataset["input_ids"][:] for token_id in row}
            token_ids.update(self.processing_class.all_special_ids)
            self._embedding_subset = EmbeddingSubset(embedding, torch.tensor(sorted(token_ids)))
            self._training_context.enter_context(self._embedding_subset.activate())

    def get_batch_samples(self, epoch_iterator: Iterator[Batch], num_batches: int, device: Any) -> tuple[list, Any]:
        """Return the batches of one optimizer step, and their row count in this process."""
        # `Trainer` would take one more step when it resumes a run that has reached `max_steps`.
        if 0 < self.state.max_steps <= self.state.global_step:
            self.control.should_training_stop = True
            return [], None
        batches, item_count = super().get_batch_samples(epoch_iterator, num_batches, device)
        if self.compute_loss_func is None and len(batches) > 1:
            item_count = sum(len(batch["input_ids"]) for batch in batches)
        return batches, item_count

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        """Return the model's mean loss plus the `head_l2` penalty, and its outputs if `return_outputs` is true."""
        if self.compute_loss_func is not None:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        model_inputs = {name: values for name, values in inputs.items() if name != INDEX_COLUMN}
        loss, outputs = super().compute_loss(model, model_inputs, return_outputs=True)
        if self.logit_recorder and INDEX_COLUMN in inputs:
            self.logit_recorder.add_batch(inputs[INDEX_COLUMN], outputs["logits"])
        if self.args.head_l2:
            loss = loss + self.args.head_l2 * compute_l2_penalty(adapters.get_base_model(self.model))
        if num_items_in_batch is not None and model.training:
            # `Trainer` averages over the accumulated batches, of which the last in an epoch has fewer rows.
            # Processes have equal row counts, so their average needs no correction.
            loss = loss * (len(inputs["input_ids"]) * self.current_gradient_accumulation_steps / num_items_in_batch)
        return (loss, outputs) if return_outputs else loss

    def training_step(self, model: nn.Module, inputs: Batch, num_items_in_batch: Any = None) -> torch.Tensor:
        """Compute the gradients of one batch, through a CUDA graph if `uses_graphs` is true."""
        if not self.uses_graphs:
            return super().training_step(model, inputs, num_items_in_batch)
        if self._graph_runner is None:
            self._graph_runner = CudaGraphRunner(partial(super().training_step, model), list(model.parameters()))
        return self._graph_runner(self._prepare_inputs(inputs))

    # `Trainer`'s forms of the next two methods traverse all modules at every step, while the GPU is idle.
    def floating_point_ops(self, inputs: Batch) -> int:
        """Return the same estimate as `Trainer`."""
        return 6 * inputs["input_ids"].numel() * self._non_embedding_parameter_count

    def _clip_grad_norm(self, model: nn.Module) -> torch.Tensor:
        if self._graph_runner is None:
            return super()._clip_grad_norm(model)
        return nn.utils.clip_grad_norm_(self._graph_runner.parameters, self.args.max_grad_norm)

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        """Log `logs`, and stop a run whose loss is not finite. fp16 training recovers from such a loss."""
        super().log(logs, *args, **kwargs)
        if self._training_context is not None and not (self._is_trial or self.args.fp16):
            losses = [logs[name] for name in ("loss", "train_loss") if name in logs]
            checkpointing.check_finite(losses, "the loss is", self.state.global_step)

    def _check_final_model(self) -> None:
        """The last step can leave finite weights so large that the outputs overflow."""
        checkpointing.check_weights(self.model, self.state.global_step)
        rows = [self.train_dataset[index] for index in range(min(2, len(self.train_dataset)))]
        batch = self._prepare_inputs(self.task.create_collator(1)(rows))
        batch.pop(INDEX_COLUMN, None)
        with torch.no_grad():
            loss = self.model.eval()(**batch).loss
        checkpointing.check_finite([float(loss)], "the model's output is", self.state.global_step)

    # Evaluation

    def evaluate(
        self,
        eval_dataset: Rows | Mapping[str, Rows] | str | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> dict[str, float]:
        """Compute the loss and the metrics of labelled rows.

        Args:
            eval_dataset: Rows, a dict of several sets of rows, or a key of `self.eval_dataset`, which is the default.
            ignore_keys: The model outputs to omit.
            metric_key_prefix: The prefix of the metrics' names.

        Returns:
            Metrics such as `eval_loss` and `eval_macro_f1`, or `eval_NAME_macro_f1` for each set of a dict.
        """
        if not isinstance(eval_dataset, str):
            eval_dataset = map_datasets(self._build_sorted_features, eval_dataset)
        features = self.eval_dataset if eval_dataset is None else eval_dataset
        self._evaluated_features = self.eval_dataset[features] if isinstance(features, str) else features
        self._is_validating = eval_dataset is None and not isinstance(self.eval_dataset, dict)
        try:
            return super().evaluate(eval_dataset, ignore_keys, metric_key_prefix)
        finally:
            self._is_validating, self._evaluated_features = False, None

    def evaluation_loop(self, *args: Any, **kwargs: Any) -> EvalLoopOutput:
        """Run the stock loop, and keep the validation outputs of the latest and the best step for calibration."""
        output = super().evaluation_loop(*args, **kwargs)
        if self._evaluated_features is not None and not self._has_custom_metrics:
            metrics = self.task.compute_dataset_metrics(self._evaluated_features)
            output.metrics.update({f"{kwargs['metric_key_prefix']}_{name}": value for name, value in metrics.items()})
        if self._is_validating:
            best_step = self.state.best_global_step
            self._validation_outputs = {best_step: self._validation_outputs.get(best_step)}
            self._validation_outputs[self.state.global_step] = output.predictions
        return output

    def predict(
        self, test_dataset: Rows, ignore_keys: list[str] | None = None, metric_key_prefix: str = "test"
    ) -> PredictionOutput:
        """Compute the logits of rows, and the metrics if the rows have labels.

        Args:
            test_dataset: Examples, tagged sentences or records.
            ignore_keys: The model outputs to omit.
            metric_key_prefix: The prefix of the metrics' names.

        Returns:
            The uncalibrated logits and the label ids, in input order, and the metrics.
        """
        features = self._build_features(test_dataset)
        order = argsort_lengths(features)
        output = super().predict(features.select(order), ignore_keys, metric_key_prefix)
        return PredictionOutput(*restore_order((output.predictions, output.label_ids), order), output.metrics)

    def _calibrate_model(self) -> None:
        if self._eval_rows is None:
            return
        if not any(key.startswith("eval_") for entry in self.state.log_history for key in entry):
            self.evaluate()
        datasets = list(self._eval_rows.values()) if isinstance(self._eval_rows, dict) else [self._eval_rows]
        rows = [row for dataset in datasets if not are_features(dataset) for row in self.task.read_rows(dataset)]
        if rows:
            train_rows = [] if are_features(self._train_rows) else self._train_rows
            with adapters.remove_autocast_wrapper(self.model):
                self.card.results["validation"] = self.task.calibrate(rows, train_rows, self._get_validation_outputs())

    def _get_validation_outputs(self) -> Any | None:
        """Return the final weights' outputs from the evaluation loop, if a pipeline would compute the same."""
        args, state = self.args, self.state
        is_modified = self.preprocess_logits_for_metrics or args.dataloader_drop_last or not args.eval_do_concat_batches
        if is_modified or self.accelerator.mixed_precision != "no" or args.bf16_full_eval or args.fp16_full_eval:
            return None
        has_loaded_best = args.load_best_model_at_end and state.best_model_checkpoint
        outputs = self._validation_outputs.get(state.best_global_step if has_loaded_best else state.global_step)
        return None if outputs is None else restore_order(outputs, self.eval_dataset["row_index"][:])

    # Checkpoints

    def _get_output_dir(self, trial: Any) -> str:
        return str(self._staging_directory or self.checkpoint_directory or super()._get_output_dir(trial))

    def _get_fingerprint(self) -> dict[str, dict[str, Any]]:
        if self._fingerprint is None:
            model = adapters.get_base_model(self.model)
            self._fingerprint = checkpointing.create_fingerprint(
                model, self.args, self.train_dataset, self.eval_dataset
            )
        return self._fingerprint

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        """Save to a staging directory and rename it, so that a kill leaves only complete checkpoints."""
        if trial is None:
            checkpointing.check_weights(self.model, self.state.global_step)
        directory, name = Path(self._get_output_dir(trial)), f"checkpoint-{self.state.global_step}"
        with checkpointing.stage_checkpoint(directory / name, self.args.should_save, self.accelerator) as staged:
            self._staging_directory = staged.parent
            try:
                super()._save_checkpoint(model, trial)
            finally:
                self._staging_directory = None
            if self.logit_recorder:
                self.logit_recorder.save_state(staged, self.args.should_save)
            if self.state.best_model_checkpoint == str(staged):
                self.state.best_model_checkpoint = str(directory / name)
            self.accelerator.wait_for_everyone()
            if self.args.should_save:
                checkpointing.complete_checkpoint(staged, self.model, self.state, self._get_fingerprint())
                best_checkpoint = self.state.best_model_checkpoint
                checkpointing.commit_checkpoint(staged, directory, self.args.save_total_limit, best_checkpoint)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: nn.Module | None = None) -> None:
        checkpointing.check_checkpoint(Path(resume_from_checkpoint), self._get_fingerprint(), self.args)
        if self.logit_recorder:
            self.logit_recorder.load_state(Path(resume_from_checkpoint))
        if adapters.is_peft_model(self.model):
            adapters.load_trainable_weights(self.model, Path(resume_from_checkpoint))
        else:
            super()._load_from_checkpoint(resume_from_checkpoint, model)

    def _load_best_model(self) -> None:
        if adapters.is_peft_model(self.model):
            adapters.load_trainable_weights(self.model, Path(self.state.best_model_checkpoint))
        else:
            super()._load_best_model()

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if checkpoint:
            if self._embedding_subset:
                self._embedding_subset.select_optimizer_state(self.optimizer)
            check_optimizer_state(self.optimizer, checkpoint)
            # The stored path is wrong if the checkpoints have moved since they were saved.
            best_checkpoint = Path(checkpoint).with_name(f"checkpoint-{self.state.best_global_step}")
            if best_checkpoint.is_dir():
                self.state.best_model_checkpoint = str(best_checkpoint)

    # Saving and publishing

    def _save(self, output_dir: str | None = None, state_dict: dict[str, Any] | None = None) -> None:
        """Replace the model in `output_dir` atomically, together with its card and `result_files`."""
        if not self.args.should_save:
            return
        destination, stale_result_times = Path(output_dir or self.args.output_dir), self._stale_result_times
        if stale_result_times is not None and destination.resolve() != Path(self.args.output_dir).resolve():
            stale_result_times = get_result_file_times(destination)
        with replace_model(destination, stale_result_times or {}) as directory:
            if adapters.is_peft_model(self.model):
                adapters.merge_adapters(self.model).save_pretrained(directory)
                self.processing_class.save_pretrained(directory)
            else:
                super()._save(str(directory), state_dict)
                # This pickle holds local paths and any `hub_token`, and resuming does not read it.
                (directory / "training_args.bin").unlink(missing_ok=True)
            write_endpoint_files(directory, self.task.config)
            write_card(directory, self.task.config, self.args, self.card)
            for name, text in self.result_files.items():
                (directory / name).write_text(text, encoding="utf-8", newline="")

    def create_model_card(self, language: str | None = None, license: str | None = None, **kwargs: Any) -> None:
        """Write the model card to `args.output_dir`. Later saves keep the given metadata.

        Args:
            language: The language codes. The default is the model's.
            license: A license id.
            **kwargs: The other parameters of `Trainer.create_model_card`, such as `tags` and `dataset`.
        """
        self._update_card(language=language, license=license, **kwargs)
        if self.args.should_save:
            write_card(Path(self.args.output_dir), self.task.config, self.args, self.card)

    def _update_card(self, **values: Any) -> None:
        self.card = replace(self.card, **{name: value for name, value in values.items() if value is not None})

    def push_to_hub(
        self,
        commit_message: str | None = "Upload the model",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **kwargs: Any,
    ) -> str | Future[str] | None:
        """Save the model to `args.output_dir`, and push its files in one commit.

        Args:
            commit_message: The commit's message.
            blocking: Whether to wait for the upload.
            token: The access token. The default is `args.hub_token`, or the stored one.
            revision: The branch. The default is `args.hub_revision`.
            private: False allows a public repository. The default is `args.hub_private_repo`.
            **kwargs: The parameters of `create_model_card`, such as `tags`.

        Returns:
            The repository's URL, or a future of it if `blocking` is false. Other processes than the main one get None.

        Raises:
            InputError: There is no token, the repository is public without `private=False`, or the upload failed.
        """
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        destination = get_destination(self.args, token, revision, private)
        self._update_card(**kwargs)
        self.save_model(_internal_call=True)
        if not self.args.should_save:
            return None
        push = partial(push_model, Path(self.args.output_dir), destination, commit_message or "Upload the model")
        return push() if blocking else ThreadPoolExecutor(max_workers=1).submit(push)

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        """Check the token and the repository's visibility. The repository is created by the push."""
        destination = get_destination(self.args, token, private=private)
        if self.args.should_save:
            check_destination(destination)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Only the final model is pushed."""
