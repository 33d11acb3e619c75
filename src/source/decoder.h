// Turns the fields that a remote server sends into values.
#pragma once

#include "pg/row_batch.h"
#include "source/connection.h"

namespace tablesync::source {

// Remote servers are spoken to in UTF-8.
std::string ToUtf8(const std::string& text);
std::string FromUtf8(std::string_view text);  // for names and messages: never fails

// Calls into a client library's session, whose errors are in UTF-8.
template <typename Body>
auto InLocalEncoding(Body body) {
  try {
    return body();
  } catch (core::Error& error) {
    if (error.sqlstate != core::sqlstate::kCanceled) {
      error.message = FromUtf8(error.message);
      error.detail = FromUtf8(error.detail);
    }
    throw;
  }
}

// A byte that no UTF-8 has. A driver puts it where the source's text has no character.
inline constexpr char kNoCharacter = '\xff';

inline constexpr const char* kInvalidCharHint =
    "Set invalid_char => '?' to replace such characters, or '' to strip them.";

class DecodingStream : public pg::RowStream {
 public:
  const pg::Row* Next() final;

 protected:
  using Field = std::optional<std::string_view>;

  explicit DecodingStream(Fetch fetch);

  // Fills in the next row's fields, or returns false after the last row.
  virtual bool Receive(std::vector<Field>& fields) = 0;

  // Runs inside a guard. Returns false for a value that must become NULL.
  virtual bool Decode(std::size_t column, std::string_view field, Datum& value) = 0;

  // For use by Decode.
  Datum FromText(std::size_t column, std::string_view utf8);
  static Datum Varlena(std::string_view bytes);

  [[nodiscard]] const Fetch& fetch() const { return fetch_; }

 private:
  struct Input {
    FmgrInfo function;
    Oid parameter;
    bool is_text;
  };

  const pg::Row* NextRow();
  void DecodeRest();
  void FillBatch();
  void SetRowAside(const core::Error& error);
  std::string_view Localize(std::string_view utf8, bool is_jsonb);

  Fetch fetch_;
  std::vector<Field> fields_;
  std::vector<Input> inputs_;
  std::string localized_;
  std::string json_invalid_char_;
  pg::RowBuffer row_;
  pg::Arena row_memory_;
  std::size_t column_ = 0;             // the next one to decode
  std::optional<pg::RowBatch> batch_;  // where bad rows are set aside
  bool has_ended_ = false;
};

}  // namespace tablesync::source
