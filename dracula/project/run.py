"""One command's config and folder: it runs steps, and hands out their outputs once it knows them to be current."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path, PurePosixPath
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from dracula.core.errors import InputError
from dracula.core.resources import release_memory
from dracula.io.listing import EARLIER, RESULT_RECORDS
from dracula.project import paths
from dracula.project.atomic import require_writable
from dracula.project.config.values import Config
from dracula.project.fingerprints import of_value
from dracula.project.outputs import Outputs
from dracula.project.provenance import Inputs, Record, Stage, Workspace
from dracula.project.step import Input, Step
from dracula.project.terminal import Terminal, shown_path

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


def until_outputs_change(
    function: Callable[Concatenate["Run", Arguments], Result],
) -> Callable[Concatenate["Run", Arguments], Result]:
    """Remember what a function of the run gives, until a step writes something."""

    @wraps(function)
    def remembered(run: "Run", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if (key := (function, args, *kwargs.items())) not in run.derived:
            result = function(run, *args, **kwargs)
            run.derived[key] = result
        return cast(Result, run.derived[key])

    return remembered


class Run:
    """Outputs go to the config's folder, but for a sweep's case, which has its own for some `scopes`."""

    def __init__(self, config: Config, terminal: Terminal, steps: Sequence[Step], **scopes: Path | None) -> None:
        self.config, self.terminal, self.steps = config, terminal, steps
        self.protected = config.input_files()
        roots = {scope: scopes.get(scope) or config.folder for scope in ("prepared", "reduced", "out")}
        spaces = {root: Workspace(root, config.records, terminal.say, self.protected) for root in set(roots.values())}
        self.workspaces = {scope: spaces[root] for scope, root in roots.items()}
        self.results_folder = scopes.get("results")
        """What --out names."""
        self.workspaces["results"] = self.workspaces["out"]
        if self.results_folder:
            self.workspaces["results"] = Workspace(self.results_folder, RESULT_RECORDS, terminal.say, self.protected)
        self.release_folder: Callable[[], None] = lambda: None
        """Call it once nothing more is needed of the config's folder. With --out, other commands may then use that."""
        self.fingerprints = self.workspaces["prepared"].fingerprints
        self.trusts_prepared = False
        """Whether prep_data/ is taken as it stands, with no look at the raw spectra or the catalogue."""
        self.lasting: dict[Any, Any] = {}
        """What is slow to work out and cannot change during the command."""
        self.derived: dict[Any, Any] = {}
        self.follow_preset()

    def follow_preset(self) -> None:
        """Take the default reducer from the preset, as it was when the folder's matrix was made."""
        with suppress(InputError):
            details = self.workspaces["prepared"].record("preprocess").get("details", {})
            if (
                self.config.reads_spectra
                and details.get("reducer", self.config.usual_reducer) != self.config.usual_reducer
            ):
                self.config = replace(self.config, usual_reducer=details["reducer"])
                self.derived.clear()

    def shown(self, output: str) -> str:
        """Where an output is, for a message."""
        return shown_path(self.locate(output)) if self.results_folder else self.config.fill(output)

    def maker(self, output: str) -> Step:
        return next(step for step in self.steps if output in step.outputs)

    def _place(self, step: Step) -> tuple[Workspace, str]:
        return self.workspaces[step.scope], self.config.fill(step.name)

    def record(self, output: str) -> Record:
        """Of the last run of the step that makes an output; empty if there was none."""
        workspace, name = self._place(self.maker(output))
        return workspace.record(name)

    def locate(self, output: str) -> Path:
        """Where an output is or would be, current or not."""
        workspace, name = self._place(self.maker(output))
        return workspace.locate(name, self._name(self.maker(output).scope, output))

    def _name(self, scope: str, output: str) -> str:
        """An output's place in its workspace. The folder that --out names takes the place of typed/ and the like."""
        name = self.config.fill(output)
        return name.partition("/")[2] if scope == "results" and self.results_folder else name

    def is_ours(self, output: str) -> bool:
        """Whether an output is exactly what its step wrote, current or not."""
        workspace, name = self._place(self.maker(output))
        return workspace.is_ours(name, self.locate(output))

    def fingerprinted(self, inputs: Sequence[Input]) -> Inputs:
        sources = {role: source for one in inputs for role, source in one(self).items() if source is not None}
        return {role: self.fingerprints.of(one) if isinstance(one, Path) else one for role, one in sources.items()}

    @until_outputs_change
    def stage(self, step: Step, check_inputs: bool = True) -> Stage:
        inputs = self.fingerprinted(step.inputs if check_inputs else ())
        return Stage(self._place(step)[1], step.command.name, step.settings(self), inputs)

    def why_stale(self, output: str, *, check_inputs: bool = True) -> str | None:
        stage = self.stage(step := self.maker(output), check_inputs)
        return self.workspaces[step.scope].why_stale(stage, self.locate(output), check_inputs=check_inputs)

    @until_outputs_change
    def output(self, output: str, *, check_inputs: bool = True) -> Path:
        """The path of an output that follows from the config, or is the user's own. Else, the command to run."""
        step = self.maker(output)
        check_inputs = check_inputs and not (self.trusts_prepared and step.scope == "prepared")
        reason = self.why_stale(output, check_inputs=check_inputs)
        if reason and step.on_demand:
            self.execute(step)
        elif not reason and check_inputs and step.row_table and step.row_table.output == output:
            reason = self.relist(step, over_edits=False)
        shown = self.locate(output).relative_to(self.config.folder)
        if reason and not step.on_demand:
            raise InputError(f"{shown} {reason}; run {step.command.name}")
        if not self.is_ours(output):
            self.terminal.say_once(f"{shown} is not what {step.command.name} wrote, so it is taken as your own.")
        return self.locate(output)

    def is_current(self, step: Step) -> bool:
        return self.workspaces[step.scope].is_current(self.stage(step), self.locate(step.outputs[0]))

    def ensure(self, step: Step) -> None:
        if not self.is_current(step):
            self.execute(step)

    def check_outputs(self, step: Step) -> None:
        """Refuse, before any work, to write over an input or where nothing can be written."""
        for output in step.outputs:
            self.workspaces[step.scope].refuse_input(self.locate(output))
        require_writable(self.locate(step.outputs[0]))

    def execute(self, step: Step, **flags: Any) -> None:
        stage = self.stage(step)
        self.check_outputs(step)
        earlier = PurePosixPath(self._name(step.scope, step.outputs[0])).with_name(EARLIER)
        with self.publishing(stage, step.scope, earlier=earlier if step.scope == "results" else None) as out:
            if step.row_table:
                out.record["listed"] = self.fingerprinted(step.row_table.inputs)
            step.function(self, out, **flags)
        release_memory()

    def relist(self, step: Step, *, over_edits: bool = True) -> str | None:
        """Rewrite a current step's `row_table` if the rows' columns have changed, or say why that cannot be done."""
        if not (row_table := step.row_table) or not (record := self.record(row_table.output)):
            return None
        if record.get("listed") == (now := self.fingerprinted(row_table.inputs)):
            return None
        if not (over_edits or self.is_ours(row_table.output)):
            return "was edited, and what it was made from has changed since"
        table = row_table.table(self)
        with self.publishing(self.stage(step, False), step.scope, record | {"listed": now}) as out:
            out.table(row_table.output, table)
        return None

    @contextmanager
    def publishing(
        self, stage: Stage, scope: str = "out", amending: Record | None = None, *, earlier: PurePosixPath | None = None
    ) -> Iterator[Outputs]:
        """Outputs to fill, which then appear together. The arguments are those of `Workspace.publish`."""
        with self.workspaces[scope].publish(stage, amending, earlier) as (change, record):
            out = Outputs(self.config, self.terminal, change, record, partial(self._name, scope))
            yield out
        self.derived.clear()
        if names := [name for name in change.names[:-1] if name != self.config.fill(paths.WHOLE_MODEL)]:
            folder = self.results_folder if scope == "results" else None
            self.terminal.wrote([shown_path(folder / name) for name in names] if folder else names)
        if out.to_show:
            self.terminal.show(out.to_show)

    @contextmanager
    def publishing_apart(self, path: Path, command: str) -> Iterator[Path]:
        """Where to write a file that the user named. One of their own in its place is kept, as any output's is."""
        target, folder = path.absolute(), self.config.folder
        name = (target.relative_to(folder) if target.is_relative_to(folder) else target).as_posix()
        with self.publishing(Stage(f"file_{of_value(name)[:12]}", command)) as out:
            yield out.change.scratch(name)
