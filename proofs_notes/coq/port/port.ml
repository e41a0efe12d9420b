(* The line protocol of docs/porting.md around the definitions that Coq extracts. This file is not
   proved. It dispatches, refuses, and gives a zero its sign, which a fraction lacks. *)

open Words
module Reference = Extracted.Rational

exception Refused of string

let refuse_if condition reason = if condition then raise (Refused reason)

let sign (value : Extracted.q) = float_of_int (Z.sign value.qnum)

(* The definitions have already rounded [value], so this conversion is exact. *)
let to_float ~signed_like (value : Extracted.q) =
  let result = Q.to_float (Q.make value.qnum value.qden) in
  refuse_if (not (Float.is_finite result)) "a result is too large for float64";
  if result = 0. then Float.copy_sign 0. signed_like else result

(* Each column's mean and sigma. *)
let fit ddof train =
  refuse_if (List.length train <= ddof) "there are too few rows";
  let fit_column j _ =
    let column = Reference.column j train in
    refuse_if (Reference.is_constant column Reference.coq_FLOAT64_RESOLUTION) "a column is constant";
    let sigma = to_float ~signed_like:1. (Reference.standard_deviation column ddof) in
    refuse_if (sigma = 0.) "a sigma rounds to zero";
    (to_float ~signed_like:(sign (Reference.sum column)) (Reference.mean column), sigma)
  in
  List.mapi fit_column (List.hd train)

let transform value (mu, sigma) =
  to_float ~signed_like:(value -. mu) (Reference.transform (fraction value) (fraction mu) (fraction sigma))

let nearest ddof k train queries =
  refuse_if (k < 1 || k > List.length train) "k is not between 1 and the number of rows";
  let sigma = List.map (fun (_, sigma) -> fraction sigma) (fit ddof train) in
  let resolution = Reference.coq_FLOAT64_RESOLUTION in
  let make_scale sigma =
    { Extracted.Scale.kind = Quantity; sigma; mismatch_divisor = fraction 1.; resolution }
  in
  let to_cells = List.map Option.some in
  let measure = Reference.intervals Euclidean (List.map make_scale sigma) (List.map to_cells train) in
  let neighbours query = Reference.nearest (measure (to_cells query)) k in
  List.concat_map neighbours queries

let answer words =
  match Scanf.bscanf words " %s" Fun.id with
  | "hello" ->
      refuse_if (read_number words <> 3) "this is version 3 of the protocol";
      (* Exact fractions are slow, so ask for small tables. *)
      [ "echo"; "fit"; "reduce"; "nearest"; "rows=300"; "columns=16"; "k=40"; "work=2000" ]
  | "echo" -> List.concat_map (List.map (fun value -> write_float (-.value))) (read_table words)
  | "fit" ->
      let ddof = read_number words in
      let pairs = fit ddof (fractions (read_table words)) in
      List.concat_map (fun (mu, sigma) -> [ write_float mu; write_float sigma ]) pairs
  | "reduce" ->
      let ddof = read_number words in
      let pairs = fit ddof (fractions (read_table words)) in
      List.concat_map (fun point -> List.map write_float (List.map2 transform point pairs)) (read_table words)
  | "nearest" ->
      let ddof = read_number words in
      let k = read_number words in
      let train = fractions (read_table words) in
      List.map string_of_int (nearest ddof k train (fractions (read_table words)))
  | operation -> failwith (operation ^ " is no operation")

let reply words =
  match answer words with
  | values -> String.concat " " ("ok" :: values)
  | exception Refused reason -> "refused " ^ reason
  | exception error -> "error " ^ Printexc.to_string error

let () = answer_each_line reply
