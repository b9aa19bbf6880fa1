//! Layout and comments keep a file's digests, and any other change alters them.

use std::collections::BTreeMap;

use proptest::{prelude::*, sample::Index};
use tia_core::source::outline::Outline;

use crate::seeded::seeded;

/// Statements that all differ in meaning, most from their neighbour by very little. `·` stands where spaces may vary,
/// `¬` where a line may break, and `¶` where a statement ends.
const STATEMENTS: &str = r##"
    nil ‖ true ‖ false ‖ self ‖ 1 ‖ 2 ‖ -1 ‖ 1.0 ‖ 1r ‖ 1i ‖ 1.5r ‖ 'a' ‖ 'a ' ‖ 'A' ‖ :a ‖ '# a' ‖ '# b' ‖ "\n" ‖ '\n'
    "a#{·b·}" ‖ "#{b}a" ‖ :"a#{b}" ‖ `a` ‖ `a#{b}` ‖ /a/ ‖ /a/i ‖ /a/m ‖ /a/x ‖ /a/n ‖ /a#{b}/ ‖ /a#{b}/o ‖ __FILE__
    __ENCODING__ ‖ [¬] ‖ [¬1,¬2¬] ‖ [2,¬1] ‖ [[1],¬2] ‖ [[1,¬2]] ‖ [*a] ‖ [a] ‖ {¬a:·1¬} ‖ {'a'·=>¬1} ‖ {**a}
    (1..2) ‖ (1...2) ‖ (1..) ‖ (..1) ‖ @a ‖ @b ‖ @@a ‖ $a ‖ $1 ‖ $2 ‖ $& ‖ $+ ‖ A ‖ B ‖ ::A ‖ A::B ‖ B::B ‖ ::A::B
    a::B ‖ b::B ‖ a::C ‖ self::A ‖ self.class::A ‖ a.class::A ‖ a ‖ b ‖ a.¬b ‖ a&.¬b ‖ self.a ‖ a(¬1¬) ‖ a(1,¬2) ‖ a(*b)
    a(**b) ‖ a(&b) ‖ a(&:b) ‖ a(b) ‖ a(b:·1) ‖ a({·b:·1·}) ‖ a[1] ‖ a + ¬b ‖ a - b ‖ b + a ‖ !a ‖ a &&¬b ‖ a ||¬b
    (a + b) * c ‖ a + b * c ‖ defined?(a) ‖ defined?(A) ‖ v·=¬1 ‖ w = 1 ‖ v ||= 1 ‖ v &&= 1 ‖ v += 1 ‖ v -= 1 ‖ @a = 1
    @b = 1 ‖ @a ||= 1 ‖ @a &&= 1 ‖ @a += 1 ‖ @a -= 1 ‖ $a = 1 ‖ a.b = 1 ‖ a&.b = 1 ‖ a.b ||= 1 ‖ a.c ||= 1 ‖ a&.b ||= 1
    a.b += 1 ‖ a.b -= 1 ‖ a[1] = 1 ‖ a[1] ||= 1 ‖ a[1] += 1 ‖ a[1] -= 1 ‖ v,·w = a ‖ w, v = a ‖ v, *w = a ‖ *v, w = a
    v, = a ‖ v, (w, x) = a ‖ a.b, v = a ‖ a.c, v = a ‖ @a, v = a ‖ @b, v = a
    if a¶b¶end ‖ if a¶else¶b¶end ‖ if a¶b¶c¶end ‖ if a¶b¶else¶c¶end ‖ if a¶b¶elsif c¶end ‖ unless a¶b¶end
    while a¶b¶end ‖ until a¶b¶end ‖ begin¶b¶end while a ‖ for v in a¶b¶end ‖ for w in a¶b¶end ‖ if a..b¶end ‖ if a...b¶end
    case a¶when b¶c¶end ‖ case a¶when b,¬c¶end ‖ case¶when b¶c¶end ‖ case a¶in b¶end ‖ a in [b] ‖ a => [b] ‖ a in [b, *]
    a in [*, b] ‖ a in [*, b, *] ‖ a in A[B] ‖ a in [A, B] ‖ a in A[*, B, *] ‖ a in {b:} ‖ a in {c:} ‖ a in {b:, **nil}
    a in A[b:] ‖ a in A | B ‖ a in A => b ‖ a in ^(b) ‖ /(?<v>.)/ =~ a ‖ /(?<w>.)/ =~ a
    begin¶a¶rescue¶b¶end ‖ begin¶a¶rescue b¶end ‖ begin¶a¶rescue => b¶end ‖ begin¶a¶rescue A¶end ‖ begin¶a¶ensure¶b¶end
    begin¶a¶rescue¶else¶b¶end ‖ a rescue b ‖ super ‖ super() ‖ super(1) ‖ super {·} ‖ super { 1 } ‖ super { 2 }
    a {¬} ‖ a {¬1¬} ‖ a { 2 } ‖ a {·|v|·} ‖ a { |w| } ‖ a { |v,| } ‖ a { |v, w| } ‖ a { |(v, w)| } ‖ a { |v; w| } ‖ a { |*v| }
    a { |v = 1| } ‖ a { |v = 2| } ‖ a { |v:| } ‖ a { _1 } ‖ a { _2 } ‖ a { it } ‖ a { next } ‖ a { break } ‖ a { next 1 }
    a { redo } ‖ a { |v| b { |w| v } } ‖ a { |v| b { |w| w } } ‖ ->·{¬} ‖ -> { 1 } ‖ ->(v) { 1 } ‖ alias a b ‖ alias b a
    alias $a $b ‖ undef a ‖ undef b ‖ def a¶end ‖ def b¶end ‖ def self.a¶end ‖ def A.a¶end ‖ def B.a¶end ‖ def a¶1¶end
    def a¶return 1¶end ‖ def a¶yield¶end ‖ def a¶yield 1¶end ‖ def a(¬v¬)¶end ‖ def a(w)¶end ‖ def a(v·=·1)¶end ‖ def a(*v)¶end
    def a(*)¶end ‖ def a(**v)¶end ‖ def a(**nil)¶end ‖ def a(&v)¶end ‖ def a(v:)¶end ‖ def a(v: 1)¶end ‖ def a(...)¶end
    private def a¶end ‖ protected def a¶end ‖ private_class_method def self.a¶end ‖ class << a¶end ‖ class << b¶end
"##;
/// More of them, which Ruby does not allow in a method.
const DEFINITIONS: &str = "
    A = 1 ‖ B = 1 ‖ A ||= 1 ‖ A += 1 ‖ A::B = 1 ‖ B::B = 1 ‖ ::A = 1 ‖ a::B = 1 ‖ b::B = 1 ‖ A::B ||= 1 ‖ A, B = a ‖ B, A = a
    A::B, v = a ‖ B::B, v = a ‖ class A¶end ‖ class B¶end ‖ module A¶end ‖ class A::B¶end ‖ class A·<·B¶end ‖ class A < C¶end
    class A < B[1]¶end ‖ class A < B[2]¶end ‖ class << self¶def a¶end¶end ‖ class A¶a¶rescue¶end ‖ class A¶a¶end
    class a::B¶end ‖ class b::B¶end ‖ class self::B¶end
";
/// `§` stands for a statement. The first three also take definitions.
const PLACES: &[&str] = &[
    "§",
    "module Shop¶class Cart·<·Base¶§¶end¶end",
    "RSpec.describe Cart do¶it 'works' do¶§¶end¶end",
    "class Cart¶def total(¬rate¬)¶§¶rate¶end¶end",
    "class Cart¶def self.all¶list.each do·|item|¶§¶end¶end¶end",
    "HOOK·=¬->·{¶§¶}",
];
const SPACES: &[&str] = &["", " ", "\t", "   "];
const BREAKS: &[&str] = &["", " ", "\n", " # why\n  ", "\r\n"];
const ENDS: &[&str] = &["\n", "; ", "\n\n\n", " # note: 'end\n", "\r\n\t", "\n=begin\ndef a; end\n=end\n", "\n# é\n"];

fn statements(place: usize) -> Vec<&'static str> {
    let lines = STATEMENTS.lines().chain(DEFINITIONS.lines().filter(|_| place < 3));
    lines.flat_map(|line| line.split('‖')).map(str::trim).filter(|text| !text.is_empty()).collect()
}

/// Each mark takes the next choice, or else the plainest layout.
fn lay_out(text: &str, choices: &[Index]) -> String {
    let mut choices = choices.iter().cycle();
    let mut pick = |options: &[&str]| (*choices.next().map_or(&options[0], |choice| choice.get(options))).to_owned();
    let piece = |mark| match mark {
        '·' => pick(SPACES),
        '¬' => pick(BREAKS),
        '¶' => pick(ENDS),
        other => other.into(),
    };
    text.chars().map(piece).collect()
}

/// All that two versions of a file are compared by.
fn digests(source: &str) -> Vec<String> {
    let outline = Outline::of(source.as_bytes());
    assert!(outline.parsed, "{source}");
    outline.units.iter().map(|unit| format!("{} {} {:?}", unit.id, unit.digest, unit.role)).collect()
}

#[test]
fn no_two_statements_share_their_digests() {
    let mut clashes = Vec::new();
    for (number, place) in PLACES.iter().enumerate() {
        let mut seen = BTreeMap::new();
        for statement in statements(number) {
            let earlier = seen.insert(digests(&lay_out(&place.replace('§', statement), &[])), statement);
            clashes.extend(earlier.map(|earlier| (place, earlier, statement)));
        }
    }
    assert_eq!(clashes, []);
}

#[test]
fn comments_and_lines_count_where_ruby_reads_them() {
    let method = "def a = [__LINE__, 'a']\n";
    for other in [
        format!("\n{method}"),
        format!("{method}__END__\ndata"),
        format!("{method}__END__\nother"),
        format!("# frozen_string_literal: true\n{method}"),
        format!("# encoding: binary\n{method}"),
    ] {
        assert_ne!(digests(&other), digests(method), "{other}");
    }
    let plain = "def a = 'a'\n";
    assert_ne!(digests(&format!("# frozen_string_literal: true\n{plain}")), digests(plain));
    assert_ne!(digests(&format!("# encoding: binary\n{plain}")), digests(plain));
}

/// Outlines are stored compressed, where the specs cannot search them.
#[test]
fn an_outline_keeps_names_and_no_text() {
    let statement =
        "Vault.open('swordfish', key: \"swordfish#{1}\", with: /swordfish/) # swordfish\n@a ||= 'swordfish'";
    for place in PLACES {
        let source = lay_out(&place.replace('§', statement), &[]) + "\nKEY = 'swordfish'\n__END__\nswordfish";
        let outline = format!("{:?}", Outline::of(source.as_bytes()));
        assert!(outline.contains("Vault") && !outline.contains("swordfish"), "{outline}");
    }
}

/// For each place in a file, which place it is and which statements stand there.
type Program = Vec<(usize, Vec<Index>)>;

fn programs() -> impl Strategy<Value = Program> {
    prop::collection::vec((0..PLACES.len(), prop::collection::vec(any::<Index>(), 1..4)), 1..4)
}

fn text(program: &Program) -> String {
    let part = |(place, chosen): &(usize, Vec<Index>)| {
        let all = statements(*place);
        PLACES[*place].replace('§', &chosen.iter().map(|index| *index.get(&all)).collect::<Vec<_>>().join("¶"))
    };
    program.iter().map(part).collect::<Vec<_>>().join("¶")
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn layout_and_comments_keep_digests(program in programs(), choices in prop::collection::vec(any::<Index>(), 1..40)) {
        let (plain, other) = (lay_out(&text(&program), &[]), lay_out(&text(&program), &choices));
        prop_assume!(Outline::of(plain.as_bytes()).parsed);
        prop_assert_eq!(digests(&plain), digests(&other), "{}", other);
    }

    #[test]
    fn another_statement_alters_them(program in programs(), place: Index, at: Index, other: Index) {
        let mut edited = program.clone();
        *at.get_mut(&mut place.get_mut(&mut edited).1) = other;
        let [old, new] = [&program, &edited].map(|program| lay_out(&text(program), &[]));
        prop_assume!(old != new && [&old, &new].iter().all(|source| Outline::of(source.as_bytes()).parsed));
        prop_assert_ne!(digests(&old), digests(&new), "{}\n{}", old, new);
    }
}
