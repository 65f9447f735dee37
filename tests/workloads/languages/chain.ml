(* Calls C, which OCaml 5 does on another stack. *)
let[@inline never] inner () = 1 + Unix.getppid ()
let[@inline never] outer () = 1 + inner ()

let () =
  for _ = 1 to 10 do
    ignore (Sys.opaque_identity (outer ()));
    Unix.sleepf 0.1
  done
