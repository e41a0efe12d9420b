"""Every public class has an example that runs, and every public callable documents its signature."""

import doctest
import inspect
import re
from annotationlib import Format

import pytest

import unitfree
from unitfree import Classifier, Imputer, Neighbours, Regressor, sklearn, testing

PUBLIC_OBJECTS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (unitfree, sklearn, testing)
    for name in module.__all__
}
CLASSES = {name: value for name, value in PUBLIC_OBJECTS.items() if inspect.isclass(value)}


def collect_functions():
    """Return the public functions, and the public methods that this package defines, by their full names."""
    functions = {name: value for name, value in PUBLIC_OBJECTS.items() if name not in CLASSES}
    for class_name, cls in CLASSES.items():
        for name, method in inspect.getmembers(cls, lambda m: inspect.isfunction(m) or inspect.ismethod(m)):
            if not name.startswith("_") and method.__module__.startswith("unitfree"):
                functions[f"{class_name}.{name}"] = method
    return functions


FUNCTIONS = collect_functions()


def parse_sections(value):
    """Return the body of each numpydoc section of the docstring of `value`, by its title."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value) or "", flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def list_documented_parameters(value):
    entries = re.findall(
        r"^([*\w][*\w, ]*?)(?: : .*)?$", parse_sections(value).get("Parameters", ""), re.MULTILINE
    )
    return sorted(name.lstrip("*") for entry in entries for name in entry.split(", "))


def get_signature(value):
    return inspect.signature(value, annotation_format=Format.STRING)


def list_parameters(function):
    if function is Exception.__init__:  # which takes only positional arguments
        return ["args"]
    return sorted(get_signature(function).parameters.keys() - {"self"})


@pytest.mark.parametrize("name", CLASSES)
def test_the_example_of_a_class_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(CLASSES[name].__doc__, {}, name, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_documents_its_constructor_or_its_attributes(name):
    """A class that users do not construct has only an Attributes section."""
    cls = CLASSES[name]
    if "Parameters" in parse_sections(cls):
        assert list_documented_parameters(cls) == list_parameters(cls.__init__)
    else:
        assert "Attributes" in parse_sections(cls)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_its_parameters_and_its_result(name):
    function, signature = FUNCTIONS[name], get_signature(FUNCTIONS[name])
    assert list_documented_parameters(function) == list_parameters(function)
    returns = parse_sections(function).get("Returns", "None\n")
    assert returns.startswith("None\n") == (signature.return_annotation == "None")


@pytest.mark.parametrize(
    ("cls", "targets"), [(Neighbours, []), (Imputer, []), (Classifier, [[0, 1]]), (Regressor, [[0, 1]])]
)
def test_an_unknown_option_names_the_fit_that_was_called(cls, targets):
    message = rf"^{cls.__name__}\.fit\(\) got an unexpected keyword argument 'metrik'.* metric\b"
    with pytest.raises(TypeError, match=message):
        cls.fit([[0], [1]], *targets, metrik="manhattan")


@pytest.mark.parametrize("method", ["predict", "predict_others", "voters"])
@pytest.mark.parametrize("cls", [Classifier, Regressor])
def test_an_unknown_keyword_of_a_shared_method_names_no_private_class(cls, method):
    with pytest.raises(TypeError, match=rf"^{method}\(\) got an unexpected keyword argument 'unknown'"):
        getattr(cls.fit([[0], [1]], [0, 1], k=1), method)(unknown=1)
