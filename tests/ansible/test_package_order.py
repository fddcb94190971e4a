"""From a host's packages and rules to transactions and exclusions."""

import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from plugins.plugin_utils.package_order import OrderError, PackageRule, Transaction, derive

NAMES = list("abcdef")


def mistakes(*arguments):
    with pytest.raises(OrderError) as caught:
        derive(*arguments)
    return str(caught.value).splitlines()


def test_no_packages_make_no_transaction():
    assert derive([], []).transactions == []


def test_the_grid_worker_preset_keeps_condor_out_until_emi_wn_is_in():
    assert derive(["condor-ce"], [], ["grid_worker"]).transactions == [
        Transaction(["emi-wn"], ["condor"], {"emi-wn": ["condor"]}),
        Transaction(["condor", "condor-ce"], [], {}),
    ]


def test_an_optional_stand_in_is_kept_out_but_not_installed():
    order = derive(["a", "b"], [PackageRule("x", never_stands_in_for=("a",), optional=True)])
    assert order.transactions == [Transaction(["a"], ["x"], {"a": ["x"]}), Transaction(["b"], [], {})]


def test_an_optional_package_that_is_not_listed_delays_nothing():
    order = derive(["a"], [PackageRule("x", before=("a",), optional=True)])
    assert order.transactions == [Transaction(["a"], [], {})]


def test_a_cycle_is_shown_with_its_rules():
    assert mistakes([], [PackageRule("condor", before=("emi-wn",))], ["grid_worker"]) == [
        "roost_package_rules has a cycle: condor -> emi-wn -> condor "
        "(condor goes before emi-wn; condor never stands in for emi-wn, so it follows it)"
    ]


@pytest.mark.parametrize("name", ["g++", "python3.11", "perl-XML-Parser", "0ad", "mod_ssl"])
def test_real_names_are_accepted(name):
    assert derive([name], []).names == [name]


@pytest.mark.parametrize(
    "name",
    [
        "",
        "-y",
        "--nogpgcheck",
        "a-",
        "a b",
        "a;b",
        "$(a)",
        "a*",
        "@group",
        "/a",
        "a.rpm",
        "a.deb",
        "a=1",
        "a,b",
        "a\n",
    ],
)
def test_anything_but_a_name_is_refused(name):
    rule = PackageRule(name, never_stands_in_for=("ok",), optional=True)
    for arguments in (([name], []), (["ok"], [rule])):
        [mistake] = mistakes(*arguments)
        assert f"{name!r} is not a package's name" in mistake


def test_every_mistake_is_told_at_once():
    rules = [PackageRule("condr", before=("a",)), PackageRule("a"), PackageRule("a", before=("a",))]
    assert mistakes(["a", "condor"], rules, ["grid"]) == [
        "roost_package_presets: 'grid' is not a preset; Roost has grid_worker",
        "roost_package_rules names 'condr', which roost_packages lacks; did you mean condor?",
        "roost_package_rules: the rule for 'a' needs before or never_stands_in_for",
        "roost_package_rules has a cycle: a -> a (a goes before a)",
    ]


@st.composite
def precedences(draw):
    """Pairs of an earlier and a later package, without a cycle."""
    order = draw(st.permutations(NAMES))
    possible = [(earlier, later) for n, earlier in enumerate(order) for later in order[n + 1 :]]
    return draw(st.lists(st.sampled_from(possible), min_size=1))


def rules_for(data, pairs):
    return [
        PackageRule(earlier, before=(later,))
        if data.draw(st.booleans())
        else PackageRule(later, never_stands_in_for=(earlier,))
        for earlier, later in pairs
    ]


def longest_chain(name, pairs):
    return 1 + max(
        (longest_chain(later, pairs) for earlier, later in set(pairs) if earlier == name), default=0
    )


@given(precedences(), st.data())
def test_the_fewest_transactions_honour_every_rule(pairs, data):
    rules = rules_for(data, pairs)
    order = derive(NAMES, rules)
    steps = order.transactions
    position = {name: n for n, step in enumerate(steps) for name in step.install}

    assert sorted(name for step in steps for name in step.install) == NAMES
    assert len(steps) == max(longest_chain(name, pairs) for name in NAMES)
    assert not any(set(step.install) & set(step.exclude) for step in steps)
    for earlier, later in pairs:
        assert position[earlier] < position[later]
        assert all(later in step.exclude for step in steps[: position[earlier] + 1])
    for rule in rules:
        for name in rule.never_stands_in_for:
            assert rule.package in steps[position[name]].stand_ins[name]
    assert derive(data.draw(st.permutations(NAMES)), data.draw(st.permutations(rules))) == order


@given(precedences(), st.data())
def test_every_cycle_is_refused_and_the_one_shown_is_real(pairs, data):
    ring = data.draw(st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
    pairs += pairwise([*ring, ring[0]])
    [mistake] = mistakes(NAMES, rules_for(data, pairs))
    shown = re.search(r"cycle: (.+?) \(", mistake)[1].split(" -> ")
    assert shown[0] == shown[-1]
    assert len(shown) > 1
    assert set(pairwise(shown)) <= set(pairs)
