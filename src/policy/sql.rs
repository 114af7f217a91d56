//! Whether a text is SQL that only reads. The gate does not know the database, so the text must be
//! harmless however each of the common ones splits it into words, strings and comments.

use sqlparser::{
    ast::Statement,
    dialect::{Dialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect},
    parser::Parser,
    tokenizer::{Token, Tokenizer, Whitespace},
};

const MAX_BYTES: usize = 64 << 10;
/// A chain of operators makes a tree this deep, and dropping that recurses.
const MAX_TOKENS: usize = 4000;

const QUERIES: &[&str] = &["select", "with", "show", "explain", "describe", "desc"];
/// Words that start a statement which changes something, or make a query do so. SQL Server needs no
/// semicolon before a statement.
#[rustfmt::skip]
const CHANGES: &[&str] = &[
    "alter", "attach", "backup", "begin", "bulk", "call", "checkpoint", "commit", "copy", "create", "dbcc",
    "declare", "delete", "deny", "detach", "disable", "drop", "enable", "exec", "execute", "grant", "insert", "into",
    "kill", "lock", "merge", "nextval", "pragma", "procedure", "receive", "reconfigure", "rename", "restore",
    "revoke", "rollback", "send", "set", "setuser", "shutdown", "truncate", "update", "updatetext", "upsert", "use",
    "vacuum", "waitfor", "writetext",
];
/// What may stand before a parenthesis: syntax, types, and functions that have no effect.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "all", "and", "any", "array", "as", "between", "by", "case", "cube", "distinct", "else", "except", "exists",
    "explain", "filter", "from", "group", "having", "in", "intersect", "join", "lateral", "like", "limit", "not",
    "offset", "on", "or", "over", "rollup", "row", "select", "sets", "some", "then", "top", "union", "using",
    "values", "when", "where",
    "char", "datetime", "decimal", "float", "numeric", "nvarchar", "time", "timestamp", "varchar",
    "array_agg", "avg", "bool_and", "bool_or", "count", "dense_rank", "first_value", "group_concat", "json_agg",
    "lag", "last_value", "lead", "max", "median", "min", "ntile", "percentile_cont", "percentile_disc", "rank",
    "row_number", "stddev", "string_agg", "sum", "total", "variance",
    "abs", "ceil", "ceiling", "exp", "floor", "greatest", "least", "ln", "log", "mod", "pow", "power", "round",
    "sign", "sqrt", "trunc",
    "cast", "coalesce", "convert", "if", "ifnull", "iif", "isnull", "nullif", "nvl", "try_cast", "typeof",
    "char_length", "concat", "concat_ws", "format", "hex", "instr", "json_extract", "json_value", "left", "len",
    "length", "lower", "lpad", "ltrim", "md5", "position", "regexp_replace", "replace", "reverse", "right", "rpad",
    "rtrim", "split_part", "substr", "substring", "to_char", "trim", "unnest", "upper",
    "age", "curdate", "date", "date_add", "date_format", "date_part", "date_sub", "date_trunc", "dateadd",
    "datediff", "datepart", "day", "extract", "from_unixtime", "getdate", "hour", "julianday", "minute", "month",
    "now", "strftime", "to_date", "to_timestamp", "unix_timestamp", "week", "year",
    "current_database", "database", "version",
];

fn is_among(list: &[&str], word: &str) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

fn first_word(text: &str) -> &str {
    let text = text.trim_start_matches(|symbol: char| symbol.is_whitespace() || symbol == '(');
    text.split(|symbol: char| !symbol.is_ascii_alphanumeric() && symbol != '_').next().unwrap_or_default()
}

/// Whether a rule's pattern is the start of a query and a wildcard, as `SELECT *` is and `Select *` is not.
pub fn is_query_pattern(pattern: &str) -> bool {
    let word = first_word(pattern);
    let is_one_case = word == word.to_ascii_uppercase() || word.eq("select");
    is_among(QUERIES, word) && is_one_case && pattern.contains(['*', '?'])
}

/// False for a value that is a single name, such as `select_all`.
pub fn may_be_sql(value: &str) -> bool {
    !value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Whether a value starts as a statement does. Prose can, too.
pub fn starts_a_statement(value: &str) -> bool {
    let word = first_word(value);
    (is_among(QUERIES, word) || is_among(CHANGES, word) || word.eq_ignore_ascii_case("replace"))
        && value.trim().contains(char::is_whitespace)
}

pub fn only_reads(text: &str) -> bool {
    let dialects: [&dyn Dialect; 4] =
        [&PostgreSqlDialect {}, &MySqlDialect {}, &SQLiteDialect {}, &MsSqlDialect {}];
    // MySQL and MariaDB run what stands in these comments.
    if text.len() > MAX_BYTES || text.contains("/*!") || text.contains("/*M!") || text.contains('\0') {
        return false;
    }
    let has_harmless_words = |dialect: &&dyn Dialect| {
        Tokenizer::new(*dialect, text).tokenize().is_ok_and(|tokens| are_harmless(&tokens))
    };
    let parses_as_queries = |dialect: &&dyn Dialect| {
        Parser::parse_sql(*dialect, text).is_ok_and(|all| !all.is_empty() && all.iter().all(is_query))
    };
    dialects.iter().all(has_harmless_words) && dialects.iter().any(parses_as_queries)
}

fn are_harmless(all: &[Token]) -> bool {
    let tokens: Vec<_> = all.iter().filter(|token| !matches!(token, Token::Whitespace(_))).collect();
    let is_word = |at: Option<usize>, wanted: &[&str]| {
        let token = at.and_then(|at| tokens.get(at));
        matches!(token, Some(Token::Word(word)) if word.quote_style.is_none() && is_among(wanted, &word.value))
    };
    let is_harmless = |at: usize| {
        let (before, after) = (at.checked_sub(1), tokens.get(at + 1));
        let starts = before.is_none_or(|before| *tokens[before] == Token::SemiColon);
        let is_qualified = before.is_some_and(|before| *tokens[before] == Token::Period);
        match tokens[at] {
            Token::SemiColon | Token::LParen => true,
            _ if starts && !is_word(Some(at), QUERIES) => false,
            Token::Assignment => false,
            Token::Word(_) if after == Some(&&Token::LParen) => is_word(Some(at), HARMLESS) && !is_qualified,
            // `NEXT VALUE FOR` advances a sequence.
            _ if is_word(Some(at), &["value"]) => !is_word(before, &["next"]),
            _ => !is_word(Some(at), CHANGES) || is_word(before, &["show"]),
        }
    };
    // Databases differ on whether a carriage return ends a comment.
    let ends_early = |token: &Token| match token {
        Token::Whitespace(Whitespace::SingleLineComment { comment, .. }) => comment.trim_end().contains('\r'),
        _ => false,
    };
    tokens.len() <= MAX_TOKENS && !all.iter().any(ends_early) && (0..tokens.len()).all(is_harmless)
}

fn is_query(statement: &Statement) -> bool {
    match statement {
        Statement::Explain { statement, .. } => is_query(statement),
        Statement::Query(_)
        | Statement::ExplainTable { .. }
        | Statement::ShowColumns { .. }
        | Statement::ShowCreate { .. }
        | Statement::ShowDatabases { .. }
        | Statement::ShowSchemas { .. }
        | Statement::ShowStatus { .. }
        | Statement::ShowTables { .. }
        | Statement::ShowVariables { .. } => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_only_reads() {
        for text in [
            "SELECT name FROM fruit WHERE price > 2",
            "select count(*), max(`price`) from `fruit` group by kind;",
            "SELECT 1; SELECT 2",
            "SELECT * FROM notes WHERE text = 'a; DELETE FROM notes' -- not now\r\n",
            "WITH cheap AS (SELECT * FROM fruit WHERE id IN (1, 2)) SELECT lower(name) FROM cheap",
            "(SELECT 1) UNION (SELECT 2)",
            "EXPLAIN SELECT 1",
            "SHOW TABLES",
            "SHOW CREATE TABLE fruit",
        ] {
            assert!(only_reads(text), "{text}");
        }
    }

    #[test]
    fn whatever_some_database_could_take_for_more_does_not() {
        for text in [
            "",
            "SELECT 1; DELETE FROM fruit",
            "SELECT 1 DELETE FROM fruit",
            "SELECT 1; REINDEX fruit",
            "WITH gone AS (DELETE FROM fruit RETURNING *) SELECT * FROM gone",
            "EXPLAIN ANALYZE UPDATE fruit SET price = 1",
            "SELECT * INTO copied FROM fruit",
            "SELECT * FROM fruit FOR UPDATE",
            "SELECT empty_the_shop()",
            "SELECT \"empty_the_shop\" /* */ ()",
            "SELECT shop.count(1)",
            "SELECT nextval('orders')",
            "SELECT NEXT VALUE FOR orders",
            "SELECT @a := 1",
            "SELECT 1 /*!50000 ; DELETE FROM fruit */",
            r"SELECT 'a\'; DELETE FROM fruit; -- '",
            r"SELECT 'a\''; DELETE FROM fruit; -- '",
            "SELECT 1 # '\n; DELETE FROM fruit; -- '",
            "SELECT 1--1; DELETE FROM fruit",
            "SELECT 1 -- a\r; DELETE FROM fruit",
            "SELECT 1 /* /* */ ; DELETE FROM fruit; -- */",
            "SELECT $$'$$; DELETE FROM fruit; -- '",
            "SELECT FROM WHERE",
            &format!("SELECT 1{}", "+1".repeat(20_000)),
            &format!("SELECT {}1{}", "(".repeat(1500), ")".repeat(1500)),
        ] {
            assert!(!only_reads(text), "{text:.80}");
        }
    }
}
