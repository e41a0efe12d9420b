#!/usr/bin/env bash
# Checks the proofs and their axioms, then runs the extracted definitions against the reference.
# Usage: build.sh [PYTHON], where PYTHON has unitfree and its `testing` extra.
set -euo pipefail
python=${1:-python3}
here=$(cd "$(dirname "$0")" && pwd)
build=$here/_build

# What Coq's real numbers and Flocq themselves rest on.
ALLOWED_AXIOMS='ClassicalDedekindReals.sig_forall_dec
ClassicalDedekindReals.sig_not_dec
Classical_Prop.classic
FunctionalExtensionality.functional_extensionality_dep'

check_proofs() {
  for source in $(grep '\.v$' _CoqProject); do
    echo "coqc $source"
    coqc -Q . Unitfree "$source"
  done
}

# Coq lists an admitted proof, or a check that was switched off, as an assumption of whatever uses it.
check_axioms() {
  if grep -nwE 'Admitted|admit|Axioms?|Conjecture' ./*.v; then
    echo "Every statement needs a proof." >&2
    exit 1
  fi
  {
    echo 'From Unitfree Require Import Statements Examples.'
    echo 'Definition everything :='
    sed -nE 's/^ *(Theorem|Example) (\w+).*/let _ := @\2 in/p' Statements.v Examples.v
    echo 'tt. Print Assumptions everything.'
  } >Audit.v
  coqc -Q . Unitfree Audit.v >assumptions.txt
  if grep -oE '^\S+' assumptions.txt | grep -vxF -e 'Axioms:' -e "$ALLOWED_AXIOMS"; then
    echo "The theorems must not assume the above." >&2
    exit 1
  fi
}

rm -rf "$build"
mkdir "$build"
cp "$here"/{*.v,_CoqProject,port/*.ml} "$build"
(
  cd "$build"
  check_proofs
  check_axioms
  for program in port trace; do
    ocamlfind ocamlopt -package zarith -linkpkg extracted.mli extracted.ml words.ml "$program.ml" -o "$program"
  done
)
"$python" "$here/port/compare.py" "$build/trace"
"$python" -m unitfree check --level exact -- "$build/port"
