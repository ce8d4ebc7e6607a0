"""Small programs, run by MicroPython as they are written and as they are linked."""

import re
import subprocess
import sys
from textwrap import dedent

import pytest

from motewise_host.boards import bundle, linked, tracebacks
from motewise_host.boards.linker import link
from motewise_sim import unix_port
from motewise_sim.errors import JobError

UNLOAD = """
import sys
def unload(package, name):
    del sys.modules[package + "." + name]
"""


def sources_of(modules):
    return {f"motewise.{name}": dedent(source) for name, source in modules.items()}


def linked_from(**modules):
    return link(sources_of(modules), ["motewise.main:run"], "motewise_0123abcd")


def output(sources, folder, call="run()"):
    paths = {name.replace(".", "/"): source for name, source in sources.items()}
    files = {f"{p}.mpy": bundle.compile_module(f"{p}.py", s, "x64") for p, s in paths.items()}
    bundle.write(files, folder)
    code = f"from motewise.main import run\n{call}"
    command = [unix_port.executable(), "-c", code]
    done = subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.fixture
def both(tmp_path):
    """Checks that linking leaves the output as expected, and returns the linked source."""

    def check(expected, call="run()", **modules):
        assert output(sources_of(modules), tmp_path / "plain", call) == expected + "\n"
        result = linked_from(**modules)
        assert output(result.sources, tmp_path / "linked", call) == expected + "\n"
        return "".join(result.sources.values())

    return check


def test_each_name_still_means_what_its_scope_made_it_mean(both):
    text = both(
        "1 7 [3, 4] 12 (2, 9) -8 4 x",
        other="""
            from micropython import const
            LOW = const(-2)
            amount = 7
            def shown(): return amount
            """,
        main="""
            from motewise.other import LOW, shown as theirs
            amount = 1
            def helper(): return 2
            class Holder:
                once = helper()
                twice = 2 * once
                def both(self, amount=9): return helper(), amount
            def counter(amount):
                def add(step):
                    nonlocal amount
                    amount += step
                    return amount
                return add
            def run():
                add = counter(10)
                try: raise ValueError("x")
                except ValueError as helper: cause = str(helper)
                grown = [amount + 1 for amount in (amount + 1, amount + 2)]
                print(amount, theirs(), grown, add(2), Holder().both(), LOW**3, Holder.twice, cause)
            """,
    )
    assert not re.search("theirs|shown|Holder|LOW", text)


def test_what_reaches_the_outside_keeps_its_name(both):
    both(
        "[('depth', 2), ('sin', 3)] 1 True Refusal b'a' [7] 5",
        call="import io\nrun(stream=io.BytesIO(b'a'))",
        main="""
            class Refusal(Exception): pass
            class Thing:
                def __init__(self): self.depth, self.label, self.weight = 2, 1, 5
                def getvalue(self): return None
                def wanted(self): pass
                def __iter__(self): return iter([7])
            def say(event, **fields): return sorted(fields.items())
            def run(stream):
                thing, error = Thing(), Refusal()
                Thing().getvalue()
                fields = say("event", depth=thing.depth, sin=3)
                found = getattr(thing, "label"), hasattr(thing, "wanted"), type(error).__name__
                print(fields, *found, stream.getvalue(), list(thing), thing.weight)
            """,
    )


def test_what_nothing_reaches_is_dropped(both):
    text = both(
        "kept",
        main="""
            TABLE = ["a spare table"]
            def spare(): return "a spare function", TABLE
            class Spare:
                def used(self): return "a spare class"
            class Thing:
                def used(self): return "kept"
                def unused(self): return spare(), Spare()
            def run(): print(Thing().used())
            """,
    )
    assert "spare" not in text


def test_an_import_within_a_function_loads_nothing_until_it_is_reached(both):
    both(
        "start\nloading\n1 1",
        state="""
            count = 0
            def bump():
                global count
                count += 1
            def seen(): return count
            """,
        late="""
            from motewise import state
            NOISE = print("loading")
            def work():
                state.bump()
                state.count += 1 if NOISE else 0
                return state.count
            """,
        absent="""
            from espnow import ESPNow
            def radio(): return ESPNow()
            """,
        main="""
            from motewise.state import seen
            def run(has_radio=False):
                print("start")
                if has_radio:
                    from motewise.absent import radio
                    radio()
                from motewise.late import work
                print(work(), seen())
            """,
    )


def test_boot_code_is_given_back_and_a_second_boot_has_it_again(both, tmp_path):
    modules = {
        "parts": f"""
            class Base:
                def __init__(self): self._size = len({"x" * 9000!r})
                def size(self): return self._size
            class Part(Base):
                def __init__(self, listeners):
                    super().__init__()
                    listeners.append(self._heard)
                def _heard(self): return self.size() + self._more
                def tune(self): self._more = 1
            """,
        "setup": """
            def build():
                from motewise.parts import Part
                listeners = []
                Part(listeners).tune()
                return listeners
            """,
        "main": UNLOAD
        + dedent("""
            def start():
                from motewise.setup import build
                listeners = build()
                unload("motewise", "setup")
                return listeners
            def run(): return [start()[0], start()[0]]
            """),
    }
    both("9001 9001", call="print(*[heard() for heard in run()])", **modules)
    weigh = "import gc; kept = run(); kept[0](); gc.collect(); print(gc.mem_alloc())"
    plain, small = (int(output({}, tmp_path / each, weigh)) for each in ("plain", "linked"))
    assert small < 9000 < plain


def test_a_kernel_is_never_unloaded():
    result = linked_from(
        setup="""
            @micropython.viper
            def kernel(a: int) -> int: return a
            def build(): return kernel(1)
            """,
        main=UNLOAD
        + "def run():\n from motewise.setup import build\n build()\n unload('motewise', 'setup')",
    )
    (kernels,) = [text for text in result.sources.values() if ".viper" in text]
    (unloaded,) = [text for text in result.sources.values() if "def __del__" in text]
    assert kernels is not unloaded


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def run(a, b): return getattr(a, b)", "which attribute getattr means"),
        ("def run(a): return __import__('motewise.field.' + a)", "named in a string"),
        ("def run(): return globals()", "which names globals uses"),
        ("def run(a): return a.__dict__", "__dict__ shows names"),
        ("def run(a): return type(a).__name__", "__name__ shows names"),
        ("def run(a): return run(**a)", r"which parameters \*\* names"),
        ("def run(): import umqtt", "which attributes umqtt has"),
        ("def run(): from motewise.main import walk", "motewise.main has no walk"),
        ("class run: run = run", "the class's run from the module's"),
        ("import sys; run = sys.modules", "call unload"),
        ("for run in (): pass", "top level"),
    ],
)
def test_code_that_hides_a_name_is_refused_with_its_place(source, cause):
    with pytest.raises(JobError, match=f"cannot link motewise/main.py:2: .*{cause}"):
        linked_from(main="\n" + source)


def test_a_traceback_is_shown_with_the_real_files_lines_and_names(tmp_path, monkeypatch):
    result = linked_from(
        gauge="""
            class Gauge:
                def calibrate(self):
                    self._zero_point = 0

                def level(self):
                    rounded = 1
                    return self._zero_point + rounded
            """,
        main="""
            from motewise.gauge import Gauge
            def run(first=False):
                gauge = Gauge()
                if first:
                    gauge.calibrate()
                return gauge.level()
            """,
    )
    said = output(result.sources, tmp_path).splitlines()
    assert "Gauge" not in "".join(said)
    monkeypatch.setattr(tracebacks, "_map", {"0123abcd": result}.get)
    translator = tracebacks.Translator()
    assert [translator.line(line) for line in said][-3:] == [
        '  File "motewise/main.py", line 7, in run',
        '  File "motewise/gauge.py", line 8, in Gauge.level',
        "AttributeError: 'Gauge' object has no attribute '_zero_point'",
    ]

    translator = tracebacks.Translator()
    translator.line('boot {"mote":"00000000","bundle":"0123abcd"}')
    error = 'error {"mote":"00000000","cause":"%s","where":"%s"}'
    assert "'_zero_point'" in translator.line(error % (said[-1], "loop"))
    for theirs in error % (said[-1], "on_verdict"), said[-1]:
        assert translator.line(theirs) == theirs


def test_a_traceback_of_an_unknown_bundle_says_so():
    shown = tracebacks.Translator().line('  File "motewise_00000000.c", line 7, in sin')
    assert '"motewise_00000000.c", line 7' in shown and "another version" in shown


def test_the_firmware_links_alike_in_every_process(tmp_path):
    code = "from motewise_host.boards import linked; linked.current()"
    name = f"linked/{linked.bundle_id()}.json"
    for seed in "12":
        environment = {"MOTEWISE_CACHE": str(tmp_path / seed), "PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


def with_overlays(**modules):
    return modules | {"base.overlay": linked.ported()["motewise/base/overlay.py"]}


def test_seldom_code_is_in_the_heap_only_while_it_runs(both, tmp_path):
    modules = with_overlays(
        work=f"""
            from motewise.base.overlay import seldom
            def _size(): return len({"x" * 9000!r})
            class Base:
                def total(self, more): return more
            class Meter(Base):
                def __init__(self): self._count = 0
                def _bump(self): self._count += 1
                @seldom
                def total(self, more=2):
                    self._bump()
                    return _size() + self._count + super().total(more)
                @seldom
                def each(self):
                    for word in "one", "two":
                        yield word + "!"
            """,
        other="""
            from motewise.base.overlay import seldom
            @seldom
            def shout(text): return text.upper()
            """,
        main="""
            from motewise.base.overlay import give_back
            from motewise.work import Meter
            def run():
                from motewise.other import shout
                meter = Meter()
                said = [meter.total(), meter.total(more=5)]
                for word in meter.each():  # another overlay takes its place meanwhile
                    said.append(shout(word))
                give_back()
                return meter, said
            """,
    )
    both("9003 9007 ONE! TWO!", call="print(*run()[1])", **modules)
    weigh = "import gc; kept = run(); print(*kept[1]); gc.collect(); print(gc.mem_alloc())"
    sizes = (output({}, tmp_path / each, weigh).split()[-1] for each in ("plain", "linked"))
    plain, small = map(int, sizes)
    assert small < 9000 < plain


def test_what_has_state_or_machine_code_stays_out_of_overlays(both):
    modules = with_overlays(
        main="""
            import micropython
            from motewise.base.overlay import give_back, seldom
            seen = []
            count = 0
            @micropython.viper
            def twice(a: int) -> int: return 2 * a
            @seldom
            def note():
                global count
                count += 1
                seen.append(count)
                return len(seen), count
            @seldom
            def never(): return twice(1)
            def run(more=False):
                note()
                give_back()
                print(note(), more and never())
            """
    )
    units = linked_from(**modules).sources.values()
    assert [".viper" in text for text in units if ".append(" in text] == [False]
    modules["main"] = modules["main"].replace("@micropython.viper", "")  # for any host
    both("(2, 2) False", **modules)


def test_a_method_stays_if_a_later_stage_of_the_boot_calls_it(both):
    both(
        "5",
        parts="""
            class Part:
                def __init__(self): self._size = 4
                def tuned(self): return self._size + 1
            """,
        first="def make():\n from motewise.parts import Part\n return Part()",
        second="def tune(part): return part.tuned()",
        main=UNLOAD
        + dedent("""
            def run():
                from motewise.first import make
                part = make()
                unload("motewise", "first")
                from motewise.second import tune
                print(tune(part))
                unload("motewise", "second")
            """),
    )


def test_inlining_keeps_values_and_the_order_of_effects(both):
    text = both(
        "(None, 7, 3, 3, 'small', 2, 11, 4) a b b c d end e f g g 5",
        main="""
            said = []
            def say(word):
                said.append(word)
                return len(said)
            def backwards(first, second): return second + first
            def doubled(count): return count + count
            def sort(count, limit=5):
                count += 1
                if count > limit:
                    return "large"
                return "small"
            def found(items):
                for index, item in enumerate(items):
                    if item:
                        return index
            def guarded(word):
                try:
                    return 1 // 0
                except ZeroDivisionError as error:
                    say(word)
                    return say("d")
                finally:
                    say("end")
            def quiet(word): say(word)
            def never(word):
                say(word)
                return True
            def work(count):
                total = backwards(say("a"), say("b"))
                twice = doubled(say("b")) + 1
                guarded("c")
                nothing = quiet("e")
                if not count and never("never"):
                    pass
                size = sort(count)
                index = found([0, 0, 1])
                return nothing, twice, total, count, size, index, say("f") + 3, last(count)
            def last(count):
                while say("g") < 10:
                    pass
                return count + 1
            def run(count=3):
                result, other = work(count), work
                print(result, *said, 5)
            """,
    )
    assert text.count("def ") == 6  # say, found, never, work, last and run


def test_a_method_goes_where_it_is_called_unless_its_class_may_be_absent():
    result = linked_from(
        parts="""
            class Common:
                @property
                def gauge(self): return self.for_all()
                def for_all(self): return "for all"
                def for_few(self):
                    print("for few")
                    return self
            """,
        few="""
            class Extra:
                def unusual(self):
                    print("extra")
                    return self
            def make(common):
                common.for_few().for_few()
                return Extra()
            """,
        main="""
            from motewise.parts import Common
            def run(is_few):
                common, extra = Common(), None
                if is_few:
                    from motewise.few import make
                    extra = make(common)
                return common.gauge, extra and extra.unusual().unusual()
            """,
    )
    first, late = (result.sources[f"motewise_0123abcd.{unit}"] for unit in ("start", "e"))
    assert "for all" in first and "property" not in first
    assert "for few" in late and "extra" in late


def assert_linking_frees_9000_bytes(folder):
    weigh = "import gc; kept = run(); str(kept); gc.collect(); print(gc.mem_alloc())"
    plain, small = (int(output({}, folder / each, weigh)) for each in ("plain", "linked"))
    assert small < 9000 < plain


def test_a_deleted_attribute_gives_its_value_back(both, tmp_path):
    main = """
        class Holder:
            def __init__(self): self.load_ = bytes(9000)
        def run():
            holder = Holder()
            del holder.load_
            return holder, hasattr(holder, "load_")
        """
    both("False", call="print(run()[1])", main=main)
    assert_linking_frees_9000_bytes(tmp_path)


def test_an_instance_that_an_overlay_leaves_behind_does_not_hold_it(both, tmp_path):
    modules = with_overlays(
        main=f"""
            from motewise.base.overlay import give_back, seldom
            class Part:
                def __init__(self, size): self._size = size
                def __len__(self): return self._size
            class Whole:
                @seldom
                def __init__(self):
                    part = Part(len({"x" * 9000!r}))
                    self.value = [part]
            def run():
                whole = Whole()
                give_back()
                return whole
            """
    )
    both("9000", call="print(len(run().value[0]))", **modules)
    assert_linking_frees_9000_bytes(tmp_path)
