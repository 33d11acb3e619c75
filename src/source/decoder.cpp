#include "source/decoder.h"

#include "core/short_numeric.h"

namespace tablesync::source {
namespace {

// Appends the longest start of `utf8` that this database can hold, and returns its length.
std::size_t AppendValidStart(std::string_view utf8, std::string& out) {
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII) {
    const int valid = pg_encoding_verifymbstr(encoding, utf8.data(), static_cast<int>(utf8.size()));
    out.append(utf8.substr(0, valid));
    return valid;
  }
  static const Oid conversion = pg::Call(FindDefaultConversionProc, PG_UTF8, encoding);
  constexpr std::size_t kPiece = 4096;
  std::array<char, kPiece * MAX_CONVERSION_GROWTH + 1> buffer;  // NOLINT: filled by the call
  const int converted = pg::Call(pg_do_encoding_conversion_buf, conversion, PG_UTF8, encoding,
                                 reinterpret_cast<unsigned char*>(const_cast<char*>(utf8.data())),
                                 static_cast<int>(std::min(utf8.size(), kPiece)),
                                 reinterpret_cast<unsigned char*>(buffer.data()),
                                 static_cast<int>(buffer.size()), true);
  out += buffer.data();
  return converted;
}

// Returns the first character that had to be replaced, if any.
std::string_view Transcode(std::string_view utf8, std::string_view replacement, std::string& out) {
  std::string_view first_invalid;
  while (!utf8.empty()) {
    std::size_t length = AppendValidStart(utf8, out);
    if (length == 0) {
      length = std::max(
          pg_encoding_verifymbchar(PG_UTF8, utf8.data(), static_cast<int>(utf8.size())), 1);
      if (first_invalid.empty()) first_invalid = utf8.substr(0, length);
      out += replacement;
    }
    utf8.remove_prefix(length);
  }
  return first_invalid;
}

[[noreturn]] void RefuseCharacter(std::string_view bytes) {
  std::string hex(bytes.size() * 2, ' ');
  hex_encode(bytes.data(), bytes.size(), hex.data());
  throw core::Error(core::sqlstate::kBadCharacter,
                    hex == "00" ? "text cannot hold a NUL character"
                    : bytes.front() == kNoCharacter
                        ? "the text is not valid Unicode"
                        : "encoding " + std::string(GetDatabaseEncodingName()) +
                              " cannot hold the character 0x" + hex,
                    kInvalidCharHint);
}

}  // namespace

std::string ToUtf8(const std::string& text) {
  return pg::Call(pg_server_to_any, text.c_str(), static_cast<int>(text.size()), PG_UTF8);
}

std::string FromUtf8(std::string_view text) {
  std::string local;
  Transcode(text, "?", local);
  return local;
}

DecodingStream::DecodingStream(Fetch fetch)
    : fetch_(std::move(fetch)),
      fields_(fetch_.columns.size()),
      inputs_(fields_.size()),
      row_(fields_.size()) {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Oid type = fetch_.columns[i].type.oid;
    Oid function = InvalidOid;
    pg::Call(getTypeInputInfo, type, &function, &inputs_[i].parameter);
    pg::Call(fmgr_info, function, &inputs_[i].function);
    inputs_[i].is_text = type == TEXTOID || type == VARCHAROID || type == BPCHAROID;
  }
  const std::string quoted = pg::JsonString(fetch_.invalid_char.value_or(""));
  json_invalid_char_ = quoted.substr(1, quoted.size() - 2);
  if (fetch_.set_aside) batch_.emplace(TypesOf(fetch_.columns));
}

const pg::Row* DecodingStream::Next() {
  if (!batch_) return NextRow();
  if (const pg::Row* row = batch_->Next()) return row;
  if (!has_ended_) FillBatch();
  return batch_->Next();
}

const pg::Row* DecodingStream::NextRow() {
  pg::CheckForInterrupts();
  if (!Receive(fields_)) return nullptr;
  row_memory_.Reset();
  column_ = 0;
  DecodeRest();
  return row_.get();
}

void DecodingStream::DecodeRest() {
  const pg::UseMemory use(row_memory_.get());
  try {
    pg::Guard([&] {
      // Local copies can stay in registers across the calls.
      const std::span fields(fields_);
      const pg::Row row = *row_.get();
      for (std::size_t i = column_; i < fields.size(); column_ = ++i)
        row.nulls[i] = !fields[i] || !Decode(i, *fields[i], row.values[i]);
    });
  } catch (core::Error& error) {
    NameValue(error, fetch_.columns, column_, column_ < fetch_.key_width ? 0 : fetch_.key_width,
              *row_.get());
    if (column_ < fetch_.key_width && error.detail.empty()) {
      error.detail = "The key's value is " + core::Quoted(FromUtf8(*fields_[column_])) + ".";
    }
    throw;
  }
}

void DecodingStream::FillBatch() {
  batch_->Clear();
  pg::RepeatPastBadRows(
      [this] {
        has_ended_ = NextRow() == nullptr;
        if (!has_ended_) batch_->Add(*row_.get());
        return !has_ended_ && !batch_->IsFull();
      },
      [this](const core::Error& error) { SetRowAside(error); });
}

// The other columns are still decoded, since they tell which row it is.
void DecodingStream::SetRowAside(const core::Error& error) {
  BadRow bad{.row = *row_.get(), .error = error};
  const auto skip_column = [&](const core::Error& /*unused*/) {
    bad.unreadable[column_] = FromUtf8(*fields_[column_]);
    row_->nulls[column_++] = true;
  };
  skip_column(error);
  pg::RepeatPastBadRows(
      [this] {
        DecodeRest();
        return false;
      },
      skip_column);
  fetch_.set_aside(bad);
}

std::string_view DecodingStream::Localize(std::string_view utf8, bool is_jsonb) {
  const int length = static_cast<int>(utf8.size());
  if (!is_jsonb && GetDatabaseEncoding() == PG_UTF8 &&
      pg_encoding_verifymbstr(PG_UTF8, utf8.data(), length) == length) {
    return utf8;
  }
  localized_.clear();
  std::string_view invalid =
      Transcode(utf8, is_jsonb ? json_invalid_char_ : fetch_.invalid_char.value_or(""), localized_);
  if (is_jsonb && core::ReplaceJsonNul(localized_, json_invalid_char_)) invalid = {"\0", 1};
  if (!invalid.empty()) {
    if (!fetch_.invalid_char) RefuseCharacter(invalid);
    ++fetch_.stats->values_changed;
  }
  return localized_;
}

Datum DecodingStream::FromText(std::size_t column, std::string_view utf8) {
  const Oid type = fetch_.columns[column].type.oid;
  if (core::ShortNumeric number; type == NUMERICOID && number.FromText(utf8))
    return Varlena(number.bytes());
  const std::string_view text = Localize(utf8, type == JSONBOID);
  Input& input = inputs_[column];
  if (input.is_text) return Varlena(text);
  // With no type modifier, because an input function would round to it.
  return InputFunctionCall(&input.function, pnstrdup(text.data(), text.size()), input.parameter,
                           -1);
}

Datum DecodingStream::Varlena(std::string_view bytes) {
  return PointerGetDatum(cstring_to_text_with_len(bytes.data(), static_cast<int>(bytes.size())));
}

}  // namespace tablesync::source
