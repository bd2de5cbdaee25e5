//! The codes of the tokens that the analysis recognises. A token's code is the hash of its text.

use crate::code::hash::hash_text;

macro_rules! declare_symbols {
    ($($name:ident = $text:literal),* $(,)?) => {
        $(pub const $name: u64 = hash_text($text);)*
    };
}

/// Declares a predicate that is true for the codes of the given words.
macro_rules! declare_word_set {
    ($(#[$doc:meta])* $predicate:ident: $($word:tt)*) => {
        $(#[$doc])*
        pub fn $predicate(code: u64) -> bool {
            $(code == const { hash_text(stringify!($word)) })||*
        }
    };
}

declare_symbols! {
    AMPERSAND = "&", ARROW = "->", BANG = "!", COLON = ":", COMMA = ",", DOLLAR = "$", DOT = ".", EQUALS = "=",
    FAT_ARROW = "=>", GREATER = ">", LESS = "<", PATH_SEPARATOR = "::", PIPE = "|", DOUBLE_PIPE = "||", POUND = "#",
    QUESTION = "?", SEMICOLON = ";", STAR = "*", UNDERSCORE = "_",
    OPEN_BRACE = "{", OPEN_BRACKET = "[", OPEN_PAREN = "(", CLOSE_BRACE = "}", CLOSE_BRACKET = "]", CLOSE_PAREN = ")",

    AS = "as", ASYNC = "async", AUTO = "auto", BREAK = "break", CONST = "const", CONTINUE = "continue", CRATE = "crate",
    DEFAULT = "default", DYN = "dyn", ENUM = "enum", EXTERN = "extern", FN = "fn", FOR = "for", IMPL = "impl",
    LET = "let", MACRO_RULES = "macro_rules", MOD = "mod", MOVE = "move", MUT = "mut", PUB = "pub", REF = "ref",
    RETURN = "return", SAFE = "safe", SELF = "self", STATIC = "static", STRUCT = "struct", SUPER = "super",
    TRAIT = "trait", TYPE = "type", UNION = "union", UNSAFE = "unsafe", USE = "use", WHERE = "where",

    ALL = "all", ANY = "any", NOT = "not", CFG = "cfg", CFG_ATTR = "cfg_attr", CFG_IF = "cfg_if",
    CFG_SELECT = "cfg_select", CONCAT = "concat", DERIVE = "derive", ENV = "env", FLOW = "flow", FROM = "from",
    INCLUDE = "include", INCLUDE_BYTES = "include_bytes", INCLUDE_STR = "include_str", MACRO_USE = "macro_use",
    OPTION_ENV = "option_env", PATH = "path", TASK = "task",
}

declare_word_set! {
    /// `crate`, `self`, `Self` and `super` are absent, because they begin paths.
    is_keyword: let fn if mut for in pub else match as return use impl const struct while ref move async await
    break continue dyn enum extern loop mod static trait type unsafe where true false _
}

declare_word_set! {
    /// Macros whose arguments are ordinary expressions, and that mention no item of their caller's.
    is_expression_macro: format vec println eprintln print eprint write writeln format_args panic assert assert_eq
    assert_ne debug_assert debug_assert_eq debug_assert_ne unreachable todo unimplemented matches dbg pin concat
    anyhow bail ensure json join try_join select cfg env option_env include include_str include_bytes
}

declare_word_set! {
    /// Logging macros. They are expression macros unless the author defines one of that name.
    is_logging_macro: trace debug info warn error
}

declare_word_set! {
    /// Attributes that cannot change a result.
    is_inert_attribute: doc allow expect warn deny forbid must_use inline cold deprecated rustfmt clippy diagnostic
}

declare_word_set! {
    /// Attributes and derives that define no new name.
    is_nongenerating_attribute: derive cfg repr serde error non_exhaustive task test tokio tracing instrument track_caller
    Clone Copy Debug Default PartialEq Eq PartialOrd Ord Hash Serialize Deserialize Error thiserror
}

declare_word_set! {
    /// Attribute keys whose string value is data, and never a path.
    is_data_key: rename rename_all rename_all_fields alias tag content
}

declare_word_set! {
    /// The options of `#[task]` whose expressions can change its result.
    is_result_option: when rule min_success
}

declare_word_set! {
    /// Primitive types, and the common names of the standard prelude.
    is_builtin_name: u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char str Self self
    Option Some None Result Ok Err Vec String Box Default From Into Iterator Clone
}

declare_word_set! {
    /// Macros that build identifiers, so that a name can be used or defined without being spelled.
    is_pasting_macro: paste pastey concat_idents
}

declare_word_set! {
    /// Macros that define only the names that follow `static`.
    is_static_macro: thread_local task_local lazy_static
}

declare_word_set! {
    /// Names whose value depends on the module of the item that mentions them.
    is_location_name: module_path
}
