(* For compare.py: one query's exact results from the definitions that the protocol does not reach. *)

open Words
open Extracted

let write_fraction value = Q.to_string (Q.make value.qnum value.qden)
let write_bool value = if value then "1" else "0"
let read_choice words choices = List.nth choices (read_number words)
let read_fraction words = fraction (read_float words)

(* NaN is a missing cell. *)
let read_cells words =
  let to_cell value = if Float.is_nan value then None else Some (fraction value) in
  List.map (List.map to_cell) (read_table words)

let read_column words =
  let kind = read_choice words [ Quantity; Encoded; Unscaled; Category; Ignored ] in
  let resolution = read_fraction words in
  let importance = read_fraction words in
  let caliper = read_fraction words in
  let condition = read_choice words [ Unconstrained; Equal; Different; Less; Caliper caliper ] in
  { Column.kind; resolution; importance; condition }

let trace words =
  let metric = read_choice words [ Euclidean; Manhattan; Chebyshev ] in
  let ddof = read_number words in
  let k = read_number words in
  let train = read_cells words in
  let query = List.hd (read_cells words) in
  let options = { Options.metric; ddof; columns = List.map (fun _ -> read_column words) query } in
  let radius = read_fraction words in
  let query_rounding = read_fraction words in
  let labels = List.nth (List.map (fun _ -> read_number words) train) in
  let scales = Rational.fit_scales options train in
  let sigma = List.map (fun scale -> scale.Scale.sigma) scales in
  let rows = Rational.measured options train query in
  let changes = Rational.fit_changes options train in
  let mix_dtypes column change =
    if is_standardised column.Column.kind then { change with Change.rounding = query_rounding; alike = false }
    else change
  in
  let mixed_changes = List.map2 mix_dtypes options.columns changes in
  let margins = Rational.compute_margins options train query in
  let fill = List.map (Option.value ~default:radius) in
  let exact name values = (name, List.map write_fraction values) in
  let whole name values = (name, List.map string_of_int values) in
  let flags name values = (name, List.map write_bool values) in
  [
    whole "eligible" (List.map (fun row -> row.number) rows);
    exact "interval" (List.concat_map (fun row -> [ row.ends.low; row.ends.high ]) rows);
    exact "distance" (List.map (Rational.distance metric scales query) train);
    exact "squared_distance" [ Rational.squared_distance (fill query) (fill (List.hd train)) sigma ];
    exact "inverse_transform" (List.map2 (Rational.inverse_transform radius) (fill query) sigma);
    whole "nearest" (Rational.nearest rows k);
    whole "within" (Rational.within metric rows radius);
    whole "voters" (Rational.voters rows k);
    whole "elect" (List.map (Rational.elect metric rows labels k) [ false; true ]);
    exact "drift" (List.map (fun change -> change.Change.drift) changes);
    exact "margin" (List.mapi (fun i _ -> margins i) train);
    exact "mixed_margin" (List.map (Rational.margin metric scales mixed_changes query) train);
    flags "stable"
      [
        Rational.is_stable rows margins k;
        Rational.are_voters_stable rows margins k;
        Rational.is_class_stable rows margins labels k;
      ];
    flags "certified"
      [
        Rational.is_list_certified options train query k;
        Rational.are_voters_certified options train query k;
        Rational.is_class_certified options train query labels k;
      ];
  ]
  |> List.map (fun (name, values) -> String.concat " " (name :: values))
  |> String.concat ";"

let () = answer_each_line trace
