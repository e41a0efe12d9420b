(** Writes extracted.ml, the rational definitions in OCaml, for the programs in port/.

    Whole numbers become Zarith's, and row numbers become machine integers, by Coq's own two tables. Four
    entries are added here, because Coq's own versions are too slow on thousands of bits. *)

From Coq Require Import ZArith Extraction ExtrOcamlBasic ExtrOcamlNatInt ExtrOcamlZBigInt.
From Unitfree Require Import Reference.

Extract Constant Z.gcd => "Z.gcd".
Extract Constant Z.pow => "(fun x n -> if Z.sign n >= 0 then Z.pow x (Z.to_int n) else Z.zero)".
Extract Constant Z.sqrt => "(fun n -> if Z.sign n > 0 then Z.sqrt n else Z.zero)".
Extract Constant Z.log2 => "(fun n -> if Z.sign n > 0 then Z.of_int (Z.log2 n) else Z.zero)".

Extraction "extracted.ml" Rational.
