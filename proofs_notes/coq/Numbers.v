(** The arithmetic that the definitions use, and its two instances: the reals, which the theorems are
    about, and the rationals, which run. Execution.v proves that the two agree. *)

From Coq Require Import Reals QArith Qabs Qround.
From Flocq Require Import Core.

Module Type Numbers.
  Parameter Inline t : Set.
  Parameter Inline of_Z : Z -> t.
  Parameter Inline add sub mul div : t -> t -> t.
  Parameter Inline abs : t -> t.
  Parameter Inline leb ltb eqb : t -> t -> bool.
  Parameter Inline floor : t -> Z.
End Numbers.

Module RealNumbers <: Numbers.
  Definition t := R.
  Definition of_Z := IZR.
  Definition add := Rplus.
  Definition sub := Rminus.
  Definition mul := Rmult.
  Definition div := Rdiv.
  Definition abs := Rabs.
  Definition leb := Rle_bool.
  Definition ltb := Rlt_bool.
  Definition eqb := Req_bool.
  Definition floor := Zfloor.
End RealNumbers.

Module RationalNumbers <: Numbers.
  Definition lowest_terms (x : Q) : Q :=
    let common := Z.gcd (Qnum x) (Zpos (Qden x)) in
    Qmake (Qnum x / common) (Z.to_pos (Zpos (Qden x) / common)).

  Definition t := Q.
  Definition of_Z := inject_Z.
  Definition add x y := lowest_terms (x + y).
  Definition sub x y := lowest_terms (x - y).
  Definition mul x y := lowest_terms (x * y).
  Definition div x y := lowest_terms (x / y).
  Definition abs := Qabs.
  Definition leb := Qle_bool.
  Definition ltb x y := negb (Qle_bool y x).
  Definition eqb x y := andb (Qle_bool x y) (Qle_bool y x).
  Definition floor := Qfloor.
End RationalNumbers.
