//! The moved locales, in the format that `localedef` reads.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::RangeInclusive;

/// Part of the cache's key, to be raised with any change to what this file generates.
pub(super) const REVISION: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Charset {
    Utf8,
    Latin1,
}

#[derive(Clone, Copy)]
pub(super) struct Language {
    pub name: &'static str,
    pub charset: Charset,
    /// The letters in their order. Each word is one letter with its accented forms.
    alphabet: &'static str,
    days: &'static str,
    short_days: &'static str,
    months: &'static str,
    short_months: &'static str,
    date: &'static str,
    thousands: &'static str,
    yes: char,
}

const LATIN: &str = "aáàâåäã b cç d eéèêë f g h iíìîï j k l m nñ oóòôöõø p q r sš t uúùûü v w x yý zž";

pub(super) const LANGUAGES: [Language; 3] = [
    Language {
        name: "de_DE",
        charset: Charset::Utf8,
        alphabet: LATIN,
        days: "Sonntag Montag Dienstag Mittwoch Donnerstag Freitag Samstag",
        short_days: "So Mo Di Mi Do Fr Sa",
        months: "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
        short_months: "Jan Feb Mär Apr Mai Jun Jul Aug Sep Okt Nov Dez",
        date: "%d.%m.%Y",
        thousands: ".",
        yes: 'j',
    },
    Language {
        name: "fr_FR",
        charset: Charset::Utf8,
        alphabet: LATIN,
        days: "dimanche lundi mardi mercredi jeudi vendredi samedi",
        short_days: "dim. lun. mar. mer. jeu. ven. sam.",
        months: "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        short_months: "janv. févr. mars avril mai juin juil. août sept. oct. nov. déc.",
        date: "%d/%m/%Y",
        thousands: "\u{202f}",
        yes: 'o',
    },
    // Estonian puts z before t, so there `[a-z]` misses six letters.
    Language {
        name: "et_EE",
        charset: Charset::Utf8,
        alphabet: "aáàâåã b cç d eéèêë f g h iíìîï j k l m nñ oóòôø p q r s š z ž t uúùû v w õ ä ö ü x yý",
        days: "pühapäev esmaspäev teisipäev kolmapäev neljapäev reede laupäev",
        short_days: "P E T K N R L",
        months: "jaanuar veebruar märts aprill mai juuni juuli august september oktoober november detsember",
        short_months: "jaan veebr märts apr mai juuni juuli aug sept okt nov dets",
        date: "%d.%m.%Y",
        thousands: "\u{202f}",
        yes: 'j',
    },
];

/// Estonian, so that one value covers both another character set and another alphabet.
pub(super) const LATIN1_LANGUAGE: Language = Language { charset: Charset::Latin1, thousands: ".", ..LANGUAGES[2] };

fn symbol(character: char) -> String {
    format!("<U{:04X}>", u32::from(character))
}

/// A list of strings. Symbols keep `localedef` from reading any character as its own syntax.
fn strings(words: &str) -> String {
    words.split(' ').map(string).collect::<Vec<_>>().join(";")
}

fn string(text: &str) -> String {
    format!("\"{}\"", text.chars().map(symbol).collect::<String>())
}

impl Charset {
    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF-8",
            Self::Latin1 => "ISO-8859-1",
        }
    }

    /// For UTF-8, Unicode's first plane. The characters beyond it sort as equals.
    fn get_repertoire(self) -> RangeInclusive<char> {
        '\0'..=if self == Self::Utf8 { '\u{ffff}' } else { '\u{ff}' }
    }

    pub fn format_charmap(self) -> String {
        let (name, max_bytes) = (self.name(), if self == Self::Utf8 { 6 } else { 1 });
        let mut text =
            format!("<code_set_name> {name}\n<escape_char> /\n<mb_cur_min> 1\n<mb_cur_max> {max_bytes}\nCHARMAP\n");
        // A range counts up in the last byte alone, which has room for 64.
        for first in self.get_repertoire().step_by(64) {
            let bytes = if self == Self::Utf8 { first.to_string().into_bytes() } else { vec![first as u8] };
            let bytes: String = bytes.iter().map(|byte| format!("/x{byte:02x}")).collect();
            let _ = writeln!(text, "{}..<U{:04X}> {bytes}", symbol(first), u32::from(first) + 63);
        }
        text + "END CHARMAP\n"
    }
}

/// The classes of ISO 8859-1's characters. `localedef` has no default for punctuation, and derives `print` from it.
fn format_character_classes() -> String {
    let list = |is_member: fn(&char) -> bool| {
        Charset::Latin1.get_repertoire().filter(is_member).map(symbol).collect::<Vec<_>>().join(";")
    };
    let (upper, lower) = (list(|it| it.is_uppercase()), list(|it| it.is_lowercase()));
    let (cntrl, punct) = (
        list(|it| it.is_control()),
        list(|it| !(it.is_control() || it.is_uppercase() || it.is_lowercase() || it.is_ascii_digit() || *it == ' ')),
    );
    let format_pair = |capital: char| format!("({},{})", symbol(char::from(capital as u8 + 32)), symbol(capital));
    let pairs: Vec<String> = Charset::Latin1.get_repertoire().filter(|it| it.is_uppercase()).map(format_pair).collect();
    format!("upper {upper}\nlower {lower}\ncntrl {cntrl}\npunct {punct}\ntoupper {}\n", pairs.join(";"))
}

impl Language {
    pub fn definition(&self) -> String {
        let Self { days, short_days, months, short_months, .. } = self;
        let [day, abday, mon, abmon] = [days, short_days, months, short_months].map(|words| strings(words));
        let [date, thousands] = [self.date, self.thousands].map(string);
        let yes = string(&format!("^[+1yY{}{}]", self.yes, self.yes.to_ascii_uppercase()));
        let (character_classes, collation) = (format_character_classes(), self.collation());
        format!(
            r#"LC_CTYPE
{character_classes}END LC_CTYPE
LC_COLLATE
{collation}END LC_COLLATE
LC_TIME
day {day}
abday {abday}
mon {mon}
abmon {abmon}
d_t_fmt "%a %d %b %Y %T %Z"
date_fmt "%a %-d. %b %H:%M:%S %Z %Y"
d_fmt {date}
t_fmt "%T"
am_pm "";""
t_fmt_ampm ""
week 7;19971130;4
first_weekday 2
END LC_TIME
LC_NUMERIC
decimal_point ","
thousands_sep {thousands}
grouping 3;3
END LC_NUMERIC
LC_MONETARY
int_curr_symbol "EUR "
currency_symbol "EUR"
mon_decimal_point ","
mon_thousands_sep {thousands}
mon_grouping 3;3
positive_sign ""
negative_sign "-"
int_frac_digits 2
frac_digits 2
p_cs_precedes 0
p_sep_by_space 1
n_cs_precedes 0
n_sep_by_space 1
p_sign_posn 1
n_sign_posn 1
END LC_MONETARY
LC_MESSAGES
yesexpr {yes}
noexpr "^[-0nN]"
END LC_MESSAGES
LC_PAPER
height 297
width 210
END LC_PAPER
LC_MEASUREMENT
measurement 1
END LC_MEASUREMENT
"#
        )
    }

    /// Compares as dictionaries do: by letters and digits, then by accents, then by case, and last by punctuation.
    ///
    /// The order of the lines is what a range in a pattern goes by. As in glibc's own locales, all small letters come
    /// before the capitals there, so that `[a-z]` takes no capital.
    fn collation(&self) -> String {
        let letters: Vec<&str> = "0 1 2 3 4 5 6 7 8 9".split(' ').chain(self.alphabet.split(' ')).collect();
        let accents = letters.iter().map(|forms| forms.chars().count()).max().unwrap_or(1);
        let weights = ["<small>".to_owned(), "<capital>".to_owned()].into_iter();
        let weights = weights.chain((0..accents).map(|accent| format!("<accent{accent}>")));
        let weights: Vec<_> = weights.chain((0..letters.len()).map(|letter| format!("<letter{letter}>"))).collect();
        let mut text: String = weights.iter().map(|weight| format!("collating-symbol {weight}\n")).collect();
        let _ = writeln!(text, "order_start forward;forward;forward;forward,position\n{}", weights.join("\n"));

        let mut placed = BTreeSet::new();
        let mut place = |character: char, weights: &str| {
            if self.charset.get_repertoire().contains(&character) && placed.insert(character) {
                let _ = writeln!(text, "{0} {weights};{0}", symbol(character));
            }
        };
        for mark in ('\0'..='\u{bf}').filter(|character| !character.is_ascii_alphanumeric()) {
            place(mark, "IGNORE;IGNORE;IGNORE");
        }
        for case in ["small", "capital"] {
            for (letter, forms) in letters.iter().enumerate() {
                let forms = if case == "small" { (*forms).to_owned() } else { forms.to_uppercase() };
                for (accent, form) in forms.chars().enumerate() {
                    place(form, &format!("<letter{letter}>;<accent{accent}>;<{case}>"));
                }
            }
        }
        for other in self.charset.get_repertoire() {
            place(other, &format!("{};<accent0>;<small>", symbol(other)));
        }
        text + "UNDEFINED\norder_end\n"
    }
}
