;; The least that is a policy. It wants tool calls and prompts, accepts any settings and says nothing.
;; Tests put code of their own where the comments in capitals are, and wrap it as a component.
(module
  (import "fusebox:policy/events@1.1.0" "[method]event.kind" (func $kind (param i32 i32)))
  (import "fusebox:policy/events@1.1.0" "[resource-drop]event" (func $drop (param i32)))
  (import "fusebox:policy/log@1.1.0" "write" (func $log (param i32 i32)))
  (import "fusebox:policy/events@1.1.0" "[method]event.text" (func $text (param i32 i32)))
  (import "fusebox:policy/workspace@1.1.0" "read" (func $read (param i32 i32 i32)))
  (import "fusebox:policy/notices@1.1.0" "send" (func $notify (param i32 i32 i32 i32)))
  (memory (export "memory") 64)
  (table $table 1 funcref)

  (data (i32.const 16) "tool-callprompt")
  ;; The list of kinds, at 32, and the description's pointer to it.
  (data (i32.const 32) "\10\00\00\00\09\00\00\00\19\00\00\00\06\00\00\00")
  (data (i32.const 104) "\20\00\00\00\02\00\00\00")

  ;; A list of one capability, at 200. The description has it once its length, at 116, is set.
  (data (i32.const 112) "\c8")
  (data (i32.const 200) "\d0\00\00\00\11\00\00\00workspace:docs/**")

  (global $heap (mut i32) (i32.const 0x200000))
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $heap)
    (global.set $heap (i32.and (i32.add (i32.add (global.get $heap) (local.get $size)) (i32.const 7)) (i32.const -8))))

  (func $recurse (call $recurse))
  (func $start (; START ;))
  (start $start)

  (func (export "fusebox:policy/detector@1.1.0#describe") (result i32) (i32.const 64))
  (func (export "fusebox:policy/detector@1.1.0#validate") (param i32 i32) (result i32) (i32.const 128))

  ;; The answer is at 256: the findings' address and count at 260 and 264, whether there is state
  ;; at 268, and its address and size at 272 and 276. A finding takes 40 bytes: its action is at 8,
  ;; and its message's address and size at 12 and 16.
  (func (export "fusebox:policy/detector@1.1.0#evaluate")
    (param i32 i32 i32) (param $state_size i32) (param $event i32) (result i32)
    (i32.store (i32.const 260) (i32.const 1024))
    (; EVALUATE ;)
    (call $drop (local.get $event))
    (i32.const 256)))
