#include "source/mysql/rows.h"

#include <bit>
#include <charconv>

#include "core/date_time.h"
#include "core/mysql_session_rules.h"

namespace tablesync::source {
namespace {

using core::MySqlKind;

template <typename Number>
bool ParseWhole(std::string_view text, Number& number) {
  const char* end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, number);
  return problem == std::errc() && stop == end;
}

// The server cuts a recursive query short, or takes '1x' for 1, with no more than a warning.
void RefuseWarnings(MySqlSession& session) {
  const unsigned count = session.WarningCount();
  if (count == 0) return;
  const auto refuse = [&](const std::string& warning, const std::string& detail) {
    throw core::Error(
        core::sqlstate::kDataException,
        "source " + core::Quoted(FromUtf8(session.name())) +
            " warned that it cut or changed data: " + warning,
        "Mend the query, filter, view or instance, or raise that limit at the source.", detail);
  };
  const std::vector<pg::Values> warnings = QueryMySql(session, "SHOW WARNINGS");
  for (const pg::Values& warning : warnings) {
    if (warning[0] != "Note" && !core::IsHarmlessWarning(std::stoi(*warning[1]))) {
      refuse(warning[2].value_or(""), "MySQL warning " + *warning[1] + ".");
    }
  }
  if (warnings.size() < count)
    refuse("it gave more warnings than max_error_count lets it list", "");
}

class MySqlStream : public DecodingStream {
 public:
  MySqlStream(MySqlSession& session, Fetch request)
      : DecodingStream(std::move(request)), session_(session) {
    const std::string sql = ToUtf8(fetch().sql);
    InLocalEncoding([&] { session_.Start(sql); });
  }

 private:
  bool Receive(std::vector<Field>& fields) override {
    if (!InLocalEncoding([&] { return session_.Next(fields); })) {
      RefuseWarnings(session_);
      return false;
    }
    for (const Field& field : fields) {
      fetch().stats->bytes_read += 1 + static_cast<int64>(field ? field->size() : 0);
    }
    return true;
  }

  bool Decode(std::size_t column, std::string_view field, Datum& value) override {
    const Column& described = fetch().columns[column];
    const Oid type = described.type.oid;
    if (described.mysql_type.is_escaped) field = Unescaped(field);
    switch (described.mysql_type.kind) {
      case MySqlKind::kDate:
      case MySqlKind::kTimestamp:
        return DecodeDate(column, field, value);
      case MySqlKind::kBit:
        value = DecodeBits(column, field);
        return true;
      case MySqlKind::kNumber:
        if (int32 number = 0; type == INT4OID && ParseWhole(field, number)) {
          value = Int32GetDatum(number);
          return true;
        }
        if (int64 number = 0; type == INT8OID && ParseWhole(field, number)) {
          value = Int64GetDatum(number);
          return true;
        }
        break;
      case MySqlKind::kFloat:
        if (double number = 0; type == FLOAT8OID && ParseWhole(field, number)) {
          value = Float8GetDatum(number);
          return true;
        }
        break;
      default:
        break;
    }
    value = type == BYTEAOID ? Varlena(field) : FromText(column, field);
    return true;
  }

  // The server's date parser accepts many spellings, and takes most of a load's time for it.
  bool DecodeDate(std::size_t column, std::string_view field, Datum& value) {
    const auto time = core::ParseDateTime(field);
    if (!time) {
      ++fetch().stats->zero_dates;
      ++fetch().stats->values_changed;
      return false;
    }
    const Column& described = fetch().columns[column];
    const Oid type = described.type.oid;
    const int64 stamp = time->time_since_epoch().count() - pg::kUnixToServerEpoch;
    if (type == TIMESTAMPOID ||
        (type == TIMESTAMPTZOID && described.mysql_type.kind == MySqlKind::kTimestamp)) {
      value = TimestampGetDatum(stamp);  // the session is in UTC
    } else if (type == DATEOID) {
      value = DateADTGetDatum(static_cast<DateADT>(stamp / USECS_PER_DAY));
    } else {
      value = FromText(column, field);
    }
    return true;
  }

  // `field` is the value as a number.
  Datum DecodeBits(std::size_t column, std::string_view field) {
    const Column& described = fetch().columns[column];
    const Oid type = described.type.oid;
    if (type != BYTEAOID && type != BITOID && type != VARBITOID) return FromText(column, field);
    const int bits = described.mysql_type.bits;
    uint64 number = 0;
    if (!ParseWhole(field, number) || static_cast<int>(std::bit_width(number)) > bits) {
      throw core::Error(core::sqlstate::kDataException, "the value has more bits than its type",
                        "Cast it to UNSIGNED in a query.");
    }
    scratch_ = type == BYTEAOID ? core::BitBytes(number, bits) : core::BitDigits(number, bits);
    return type == BYTEAOID ? Varlena(scratch_) : FromText(column, scratch_);
  }

  std::string_view Unescaped(std::string_view field) {
    if (!core::Unescape(field, invalid_char_, scratch_)) return scratch_;
    if (!fetch().invalid_char) {
      throw core::Error(core::sqlstate::kBadCharacter,
                        "the source cannot convert a character to Unicode", kInvalidCharHint);
    }
    ++fetch().stats->values_changed;
    return scratch_;
  }

  MySqlSession& session_;
  std::string invalid_char_ = ToUtf8(fetch().invalid_char.value_or(""));
  std::string scratch_;
};

}  // namespace

std::vector<pg::Values> QueryMySql(MySqlSession& session, const std::string& sql) {
  std::vector<pg::Values> rows;
  std::vector<std::optional<std::string_view>> fields;
  const std::string utf8 = ToUtf8(sql);
  InLocalEncoding([&] {
    for (session.Start(utf8); session.Next(fields);) {
      pg::Values& row = rows.emplace_back();
      for (const auto& field : fields) row.push_back(field ? FromUtf8(*field) : pg::Value());
    }
  });
  return rows;
}

pg::Stream StreamMySqlRows(MySqlSession& session, Fetch fetch) {
  return std::make_unique<MySqlStream>(session, std::move(fetch));
}

}  // namespace tablesync::source
