//! Just enough of SQL to find the names in it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// A keyword or a name, without its quotes.
    Word(&'a [u8]),
    /// A string, or a function's body.
    Text(&'a [u8]),
    Mark(u8),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Standard,
    /// A backslash escapes in every string, and not just in `E'...'`.
    MySql,
}

impl Token<'_> {
    pub fn is_any(self, keywords: &[&str]) -> bool {
        matches!(self, Self::Word(word) if keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword.as_bytes())))
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// What comes before `end`, and what comes after it.
fn until<'a>(text: &'a [u8], end: &[u8]) -> (&'a [u8], &'a [u8]) {
    match text.windows(end.len()).position(|window| window == end) {
        Some(at) => (&text[..at], &text[at + end.len()..]),
        None => (text, &[]),
    }
}

/// Like [`until`], for a string in which a backslash escapes the next byte.
fn until_unescaped_quote(text: &[u8]) -> (&[u8], &[u8]) {
    let mut escaped = false;
    let end = text.iter().position(|&byte| {
        let ends = byte == b'\'' && !escaped;
        escaped = byte == b'\\' && !escaped;
        ends
    });
    end.map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}

/// Leaves out spaces, comments and psql's commands.
pub fn tokens(text: &[u8]) -> impl Iterator<Item = Token<'_>> {
    tokens_in(text, Dialect::Standard)
}

pub fn tokens_in(mut rest: &[u8], dialect: Dialect) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        loop {
            let word = |from: usize| from + rest[from..].iter().take_while(|&&byte| is_word(byte)).count();
            let escaped = |text| {
                let (inner, tail) = until_unescaped_quote(text);
                (Some(Token::Text(inner)), tail)
            };
            let (token, tail) = match rest {
                [] => return None,
                [byte, tail @ ..] if byte.is_ascii_whitespace() => (None, tail),
                [b'-', b'-', ..] | [b'\\', b'a'..=b'z', ..] => (None, until(rest, b"\n").1),
                // MySQL runs what is in these comments.
                [b'/', b'*', b'!', ..] => (None, &rest[word(3)..]),
                [b'/', b'*', tail @ ..] => (None, until(tail, b"*/").1),
                [b'E' | b'e', b'\'', tail @ ..] => escaped(tail),
                [b'\'', tail @ ..] if dialect == Dialect::MySql => escaped(tail),
                [quote @ (b'"' | b'`' | b'\''), tail @ ..] => {
                    let (inner, tail) = until(tail, &[*quote]);
                    (Some(if *quote == b'\'' { Token::Text(inner) } else { Token::Word(inner) }), tail)
                }
                [b'$', next, ..] if !next.is_ascii_digit() && rest.get(word(1)) == Some(&b'$') => {
                    let (tag, tail) = rest.split_at(word(1) + 1);
                    let (body, tail) = until(tail, tag);
                    (Some(Token::Text(body)), tail)
                }
                [byte, ..] if is_word(*byte) => (Some(Token::Word(&rest[..word(0)])), &rest[word(0)..]),
                [byte, tail @ ..] => (Some(Token::Mark(*byte)), tail),
            };
            rest = tail;
            if token.is_some() {
                return token;
            }
        }
    })
}

/// Calls `visit` with each word of a query that may name a table, and whether it stands where only a table can.
pub fn each_name(query: &[u8], mut visit: impl FnMut(&[u8], bool)) {
    names(tokens(query), &mut visit);
    // Only the database knows whether this quote ends a string, so both readings count.
    if query.contains(&b'\\') && query.windows(2).any(|pair| pair == b"\\'") {
        names(tokens_in(query, Dialect::MySql), &mut visit);
    }
}

fn names<'a>(tokens: impl Iterator<Item = Token<'a>>, visit: &mut impl FnMut(&[u8], bool)) {
    let (mut tokens, mut expected, mut qualified) = (tokens.peekable(), false, false);
    while let Some(token) = tokens.next() {
        let qualifies = tokens.peek() == Some(&Token::Mark(b'.'));
        match token {
            Token::Word(_) if token.is_any(&["from", "join", "into", "update"]) => expected = true,
            Token::Word(_) if expected && qualifies => {}
            // In `posts.comments`, the second word is a column; but `FROM a, public.comments` has no such excuse.
            Token::Word(_) if qualified && !expected => {}
            Token::Word(word) => visit(word, std::mem::take(&mut expected)),
            Token::Mark(b'.') => {}
            _ => expected = false,
        }
        qualified = match token {
            Token::Mark(b'.') => qualified,
            Token::Word(_) => qualifies && !token.is_any(&["public", "main"]),
            _ => false,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_tables_and_not_columns() {
        let mut names = Vec::new();
        let query = br#"SELECT "posts"."comments" FROM "app"."posts" JOIN tags ON a = 'from users' -- authors"#;
        each_name(query, |name, certain| names.push((String::from_utf8_lossy(name).into_owned(), certain)));
        let certain: Vec<_> = names.iter().filter(|name| name.1).map(|name| &name.0).collect();
        assert_eq!(certain, ["posts", "tags"]);
        assert!(!names.iter().any(|name| ["comments", "users", "authors"].contains(&name.0.as_str())));
    }
}
