// Column types, and values as text: bytes, JSON and times.
#pragma once

#include "core/options.h"
#include "pg/guard.h"

namespace tablesync::pg {

struct Type {
  Oid oid = InvalidOid;
  int32 typmod = -1;

  static Type Parse(const std::string& sql);

  [[nodiscard]] std::string Sql() const;
  [[nodiscard]] std::string QualifiedSql() const;  // the same under any search_path
  [[nodiscard]] Type Base() const;                 // sees through domains
  [[nodiscard]] char Category() const;
  [[nodiscard]] bool IsString() const { return Category() == TYPCATEGORY_STRING; }
  [[nodiscard]] bool IsInteger() const;
  [[nodiscard]] bool IsNumber() const;
  [[nodiscard]] bool IsDateOrTimestamp() const;
  [[nodiscard]] bool IsSortable() const;
  [[nodiscard]] bool IsHashable() const;
  [[nodiscard]] Oid Collation() const { return Call(get_typcollation, oid); }

  // `OPERATOR(schema.=)`, which needs no search_path.
  [[nodiscard]] std::string EqualsSql() const;

  [[nodiscard]] Datum FromText(const std::string& text) const;
  [[nodiscard]] std::string ToText(Datum value) const;

  bool operator==(const Type&) const = default;
};

using Types = std::vector<Type>;

// Compares values of one type by its default ordering.
class Ordering {
 public:
  Ordering(Type type, Oid collation);
  [[nodiscard]] int Compare(Datum left, Datum right) const {
    return DatumGetInt32(Call(FunctionCall2Coll, function_, collation_, left, right));
  }

 private:
  FmgrInfo* function_;
  Oid collation_;
};

inline std::string_view BytesOf(const varlena* value) {
  return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

// The same on every run, so that it can be stored.
inline uint64 HashBytes(std::string_view bytes, uint64 seed = 0) {
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(bytes.data()),
                             static_cast<int>(bytes.size()), seed);
}

// The longest start of `text` that has at most `bytes`, and ends with a whole character.
std::string Clip(const std::string& text, std::size_t bytes);
// The same for a message, where dots show that there was more.
std::string Abridge(const std::string& text, std::size_t bytes);

// Between options and a JSON object with string values.
std::string ToJson(const core::Options& options);
core::Options FromJson(const std::string& json);
std::string JsonString(const std::string& text);

inline constexpr int64 kUnixToServerEpoch =
    (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;

std::string TimeText(TimestampTz time);
TimestampTz AddInterval(TimestampTz time, const std::string& interval);

}  // namespace tablesync::pg
