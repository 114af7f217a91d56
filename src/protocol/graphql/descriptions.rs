//! Makes up for a piece of GraphQL's syntax that the parser does not know.

use std::borrow::Cow;

use apollo_parser::{Lexer, TokenKind};

/// An operation, a fragment or a variable may follow a string that describes it, which the parser
/// does not know yet. Each such string becomes a space.
pub fn without_descriptions(text: &str) -> Cow<'_, str> {
    use TokenKind::*;
    if !text.contains('"') {
        return text.into();
    }
    let mut tokens = Lexer::new(text)
        .map_while(Result::ok)
        .filter(|token| !matches!(token.kind(), Whitespace | Comment | Comma))
        .peekable();
    let (mut bare, mut copied, mut depth, mut previous) = (String::new(), 0, 0_usize, RCurly);
    while let Some(token) = tokens.next() {
        let next = tokens.peek().map_or("", |next| next.data());
        let describes = match depth {
            0 => previous == RCurly && matches!(next, "query" | "mutation" | "subscription" | "fragment"),
            1 => next == "$" && !matches!(previous, Eq | Colon),
            _ => false,
        };
        match token.kind() {
            LCurly | LParen | LBracket => depth += 1,
            RCurly | RParen | RBracket => depth = depth.saturating_sub(1),
            StringValue if describes => {
                let Some(before) = text.get(copied..token.index()) else { return text.into() };
                bare.extend([before, " "]);
                copied = token.index() + token.data().len();
            }
            _ => {}
        }
        previous = token.kind();
    }
    text.get(copied..).map_or(text.into(), |rest| (bare + rest).into())
}
