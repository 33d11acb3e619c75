#include "source/my_rows.h"

#include <charconv>

namespace tablesync::source {
namespace {

using core::MyKind;

template <typename Number>
bool ParseWhole(std::string_view text, Number& number) {
  const char* end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, number);
  return problem == std::errc() && stop == end;
}

class MyStream : public DecodingStream {
 public:
  MyStream(MySession& session, Fetch request)
      : DecodingStream(std::move(request)), session_(session) {
    const std::string sql = ToUtf8(fetch().sql);
    InLocalEncoding([&] { session_.Start(sql); });
  }

 private:
  bool Receive(std::vector<Field>& fields) override {
    if (!InLocalEncoding([&] { return session_.Next(fields); })) return false;
    for (const Field& field : fields) {
      fetch().tally->bytes_read += 1 + static_cast<int64>(field ? field->size() : 0);
    }
    return true;
  }

  bool Decode(std::size_t column, std::string_view field, Datum& value) override {
    const Column& described = fetch().columns[column];
    const Oid type = described.type.oid;
    switch (described.my_type.kind) {
      case MyKind::kDate:
      case MyKind::kTimestamp:
        return DecodeDate(column, field, value);
      case MyKind::kBit:
        value = DecodeBits(column, field);
        return true;
      case MyKind::kFloat:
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
    const auto time = core::ParseMyDateTime(field);
    if (!time) {
      ++fetch().tally->unreal_dates;
      ++fetch().tally->values_changed;
      return false;
    }
    const Column& described = fetch().columns[column];
    const Oid type = described.type.oid;
    const int64 stamp = time->time_since_epoch().count() - pg::kUnixToServerEpoch;
    if (type == TIMESTAMPOID ||
        (type == TIMESTAMPTZOID && described.my_type.kind == MyKind::kTimestamp)) {
      value = TimestampGetDatum(stamp);  // the session is in UTC
    } else if (type == DATEOID) {
      value = DateADTGetDatum(static_cast<DateADT>(stamp / USECS_PER_DAY));
    } else {
      value = FromText(column, field);
    }
    return true;
  }

  Datum DecodeBits(std::size_t column, std::string_view field) {
    const Column& described = fetch().columns[column];
    if (described.type.oid == BYTEAOID) return Varlena(field);
    scratch_ = core::BitDigits(field, described.my_type.bits);
    if (described.type.oid != BITOID && described.type.oid != VARBITOID) {
      scratch_ = std::to_string(std::stoull(scratch_, nullptr, 2));
    }
    return FromText(column, scratch_);
  }

  MySession& session_;
  std::string scratch_;
};

}  // namespace

pg::Stream StreamMyRows(MySession& session, Fetch fetch) {
  return std::make_unique<MyStream>(session, std::move(fetch));
}

}  // namespace tablesync::source
