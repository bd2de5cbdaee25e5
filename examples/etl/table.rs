//! Parses CSV files as spreadsheets save them.

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

const DELIMITERS: [u8; 4] = *b",;\t|";

/// Calls `parse_row` with the cells of `columns` for each row that is not blank.
pub fn parse_table<T, const N: usize>(
    bytes: &[u8],
    columns: [&str; N],
    parse_row: impl Fn([&str; N]) -> Result<T>,
) -> Result<Vec<T>> {
    // `decode` lets a byte order mark, as in UTF-16, override the encoding.
    let encoding = if str::from_utf8(bytes).is_ok() { encoding_rs::UTF_8 } else { encoding_rs::WINDOWS_1252 };
    let text = encoding.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");

    // The header is the first row that has every column. This skips a title or a `sep=` line, and
    // determines the delimiter.
    let find_header = |delimiter| {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
        let mut records = builder.from_reader(text.as_bytes()).into_records();
        let mut rows = records.by_ref().flatten().map(|row| Vec::from_iter(row.iter().map(normalize_name)));
        let header = rows.find(|row| columns.iter().all(|column| row.contains(&normalize_name(column))))?;
        Some((header, records))
    };
    let (header, records) = DELIMITERS.into_iter().find_map(find_header).with_context(|| {
        format!("no row has the column names {}, separated by commas, semicolons or tabs", columns.join(", "))
    })?;
    let mut indices = [0; N];
    for (index, column) in indices.iter_mut().zip(columns) {
        match Vec::from_iter((0..header.len()).filter(|&index| header[index] == normalize_name(column)))[..] {
            [only_index] => *index = only_index,
            _ => bail!("the header has the column {column} more than once"),
        }
    }
    let column_count = header.iter().rposition(|name| !name.is_empty()).map_or(0, |index| index + 1);

    let parse_record = |record: &StringRecord| {
        let has_extra_cells = record.iter().skip(header.len()).any(|cell| !cell.is_empty());
        ensure!(
            record.len() >= column_count && !has_extra_cells,
            "expected {column_count} cells, found {}",
            record.len()
        );
        for (index, column) in indices.into_iter().zip(columns) {
            ensure!(!record[index].is_empty(), "the column {column} is empty");
        }
        parse_row(indices.map(|index| &record[index]))
    };
    let mut rows = Vec::new();
    for record in records {
        let record = record?;
        if record.iter().any(|cell| !cell.is_empty()) {
            rows.push(parse_record(&record).with_context(|| format!("line {}", get_line(&text, &record)))?);
        }
    }
    Ok(rows)
}

/// `Order ID` and `order_id` are the same column.
fn normalize_name(name: &str) -> String {
    name.to_lowercase().replace(|character: char| character.is_whitespace() || "_-".contains(character), "")
}

/// A record's position precedes the empty lines that the reader skipped.
fn get_line(text: &str, record: &StringRecord) -> u64 {
    record.position().map_or(0, |position| {
        let empty_lines = text[position.byte() as usize..].bytes().take_while(|&byte| byte == b'\n');
        position.line() + empty_lines.count() as u64
    })
}

/// Accepts `1200`, `1200.0`, `1200,00`, `1 200` and `1.200,00`. Rejects `1.200`, which can also mean 1.2.
pub fn parse_whole_number(text: &str) -> Result<u64> {
    let (integer, separator) = match text.rfind(['.', ',']).map(|index| text.split_at(index)) {
        Some((integer, fraction)) if fraction.len() == 4 && integer.contains(&fraction[..1]) => (text, ""),
        Some((_, fraction)) if fraction.len() == 4 => bail!(
            "`{text}` is ambiguous: `{}` can separate thousands or decimals; write the number without it",
            &fraction[..1]
        ),
        Some((integer, fraction)) if fraction[1..].bytes().all(|digit| digit == b'0') => {
            (integer, &fraction[..1])
        }
        Some(_) => bail!("`{text}` is not a whole number"),
        None => (text, ""),
    };
    let groups = Vec::from_iter(integer.split(['.', ',', '\'', '’', ' ', '\u{a0}', '\u{202f}']));
    let is_grouped_correctly = groups[1..].iter().all(|group| group.len() == 3)
        && (separator.is_empty() || !integer.contains(separator));
    let number = groups.concat().parse().ok().filter(|_| is_grouped_correctly);
    number.with_context(|| format!("`{text}` is not a whole number of zero or more"))
}

/// Converts `2027/1/31`, `31.01.2027` and `1/31/2027`, with or without a time of day, to `2027-01-31`.
/// Returns any other text unchanged, for `validate` to report.
pub fn normalize_date(text: &str) -> Result<String> {
    let date = text.split([' ', 'T']).next().unwrap_or(text);
    let fields: Option<Vec<u32>> = date.split(['-', '/', '.']).map(|field| field.parse().ok()).collect();
    let (year, month, day) = match *fields.unwrap_or_default() {
        [year @ 1000..=9999, month, day] => (year, month, day),
        [day, month, year @ 1000..=9999] if date.contains('.') || day > 12 || day == month => {
            (year, month, day)
        }
        [month, day @ 13..=31, year @ 1000..=9999] => (year, month, day),
        [_, _, 1000..=9999] => {
            bail!(
                "the date `{text}` is ambiguous: the day or the month can be first; write it like 2027-01-31"
            )
        }
        _ => return Ok(text.to_owned()),
    };
    Ok(format!("{year}-{month:02}-{day:02}"))
}
