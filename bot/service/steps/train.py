"""Retrain the models that are missing or stale. A model that fails is reported, and the step is still done."""

from bot.core.errors import BadInput
from bot.ledger.queries.step_store import StepResult, Task
from bot.service.cycle import Cycle
from bot.service.model_inputs import ModelInputs


def run(cycle: Cycle, task: Task) -> StepResult:
    try:
        trained = _retrain(cycle, ModelInputs(cycle, task.models)) if task.models else ()
    except BadInput as error:
        cycle.context.note(task.day, "error", f"No forecasts: {error}")
        return StepResult(detail=str(error))
    return StepResult(detail=f"trained {', '.join(trained)}" if trained else "")


def _retrain(cycle: Cycle, inputs: ModelInputs) -> tuple[str, ...]:
    context, ledger = cycle.context, cycle.context.ledger
    if not inputs.has_work_left():
        return ()
    context.market.refresh([symbol for symbol in inputs.extra_symbols if symbol not in cycle.bars.symbols])
    result = cycle.models.retrain(
        inputs.names, inputs.recent_bars(), inputs.symbols, inputs.in_service, history=inputs.all_bars
    )
    with ledger.transaction():
        ledger.put_in_service(result.in_service)
        for name in result.trained:
            context.note(cycle.day, "info", f"Trained {name}")
        for text in result.notes:
            context.note(cycle.day, "warning", text)
    if not cycle.is_dry_run:
        cycle.models.prune(ledger.models_in_service().values())
    return result.trained
