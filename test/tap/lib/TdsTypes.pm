package TdsTypes;

# SQL Server's types as bytes, by section 2.2.5 of Microsoft's specification [MS-TDS].

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use Math::BigInt;
use Time::Local qw(timegm_modern);

our @EXPORT_OK = qw(short_text type_of utf16);

my $COLLATION = pack 'H*', '0904d00034';    # SQL_Latin1_General_CP1_CI_AS
my $DAYS_TO_1900 = 693_595;
my $DAYS_TO_1970 = 719_162;

# Unlike Encode, this lets half a surrogate pair through.
sub utf16 {
    my ($text) = @_;
    return pack 'v*',
      map { $_ < 0x1_0000 ? $_ : ( 0xD7C0 + ( $_ >> 10 ), 0xDC00 + ( $_ & 0x3FF ) ) } unpack 'W*',
      $text;
}

sub short_text { my ($text) = @_; return pack( 'C', length $text ) . utf16($text) }

# The days since the year 1 and the time of day in units of 10^-$scale s, both in UTC, and the
# offset in minutes.
sub _moment {
    my ( $text, $scale ) = @_;
    my ( $year, $month, $day ) = $text =~ /^(\d{4})-(\d\d)-(\d\d)/x ? ( $1, $2, $3 ) : ( 1, 1, 1 );
    my ( $hour, $minute, $seconds, $fraction ) = $text =~ /(\d\d):(\d\d):(\d\d)[.]?(\d*)/x;
    my $offset = $text =~ /\s([+-])(\d\d):(\d\d)$/x ? "${1}1" * ( $2 * 60 + $3 ) : 0;
    my $time =
      timegm_modern( $seconds // 0, $minute // 0, $hour // 0, $day, $month - 1, $year ) +
      $DAYS_TO_1970 * 86_400 -
      $offset * 60;
    my $part = substr( ( $fraction // q{} ) . '0000000', 0, $scale ) || 0;
    return ( int( $time / 86_400 ), $time % 86_400 * 10**$scale + $part, $offset );
}

sub _precise {
    my ( $text, $scale, @parts ) = @_;
    my ( $days, $time, $offset ) = _moment( $text, $scale );
    my %bytes = (
        time => substr( pack( 'Q<', $time ), 0, $scale < 3 ? 3 : $scale < 5 ? 4 : 5 ),
        date => substr( pack( 'V', $days ), 0, 3 ),
        offset => pack( 's<', $offset )
    );
    return join q{}, @bytes{@parts};
}

sub _datetime {
    my ($text) = @_;
    my ( $days, $milliseconds ) = _moment( $text, 3 );
    return pack 'l< V', $days - $DAYS_TO_1900, int( $milliseconds * 0.3 + 0.5 );
}

sub _small_datetime {
    my ($text) = @_;
    my ( $days, $seconds ) = _moment( $text, 0 );
    return pack 'v v', $days - $DAYS_TO_1900, $seconds / 60;
}

# The text has all of the type's decimals.
sub _decimal {
    my ($text) = @_;
    my $size = reverse Math::BigInt->new( $text =~ tr/.-//dr )->to_bytes;
    return pack 'C a16', $text =~ /^-/x ? 0 : 1, $size;
}

sub _money {
    my ($text) = @_;
    return pack 'V V', reverse unpack 'V V', pack 'q<', $text =~ tr/.//dr;
}

sub _guid {
    my ($text) = @_;
    return pack 'V v v a8', unpack 'N n n a8', pack 'H*', $text =~ tr/-//dr;
}

# A value with one byte of length.
sub _counted {
    my ( $info, $encode ) = @_;
    return {
        info => $info,
        value => sub { defined $_[0] ? pack 'C/a', $encode->( $_[0] ) : "\0" }
    };
}

# A value of any length, in chunks that split its characters.
sub _chunked {
    my ( $info, $encode, %more ) = @_;
    my $value = sub {
        return "\xFF" x 8 if !defined $_[0];
        my $bytes = $encode->( $_[0] );
        return
          pack( 'Q< (V/a)*', length $bytes, grep { length } unpack '(a4001)*', $bytes ) . "\0" x 4;
    };
    return { info => $info, value => $value, %more };
}

sub _packed {
    my ( $code, $template ) = @_;
    return _counted( pack( 'C C', $code, length pack $template, 0 ),
        sub { pack $template, $_[0] } );
}

sub _from_hex { my ($hex) = @_; return pack 'H*', $hex }

my %PLAIN = (
    bit => _packed( 0x68, 'C' ),
    tinyint => _packed( 0x26, 'C' ),
    smallint => _packed( 0x26, 's<' ),
    int => _packed( 0x26, 'l<' ),
    bigint => _packed( 0x26, 'q<' ),
    real => _packed( 0x6D, 'f<' ),
    float => _packed( 0x6D, 'd<' ),
    money => _counted( "\x6E\x08", \&_money ),
    smallmoney => _counted( "\x6E\x04", sub { pack 'l<', $_[0] =~ tr/.//dr } ),
    datetime => _counted( "\x6F\x08", \&_datetime ),
    smalldatetime => _counted( "\x6F\x04", \&_small_datetime ),
    date => _counted( "\x28", sub { _precise( $_[0], 0, 'date' ) } ),
    uniqueidentifier => _counted( "\x24\x10", \&_guid ),
    nvarchar => _chunked( "\xE7\xFF\xFF$COLLATION", \&utf16, is_text => 1 ),
    varchar => _chunked( "\xA7\xFF\xFF$COLLATION", sub { $_[0] }, is_text => 1 ),
    xml => _chunked( "\xF1\x00", \&utf16, is_text => 1 ),
    varbinary => _chunked( "\xA5\xFF\xFF", \&_from_hex ),
    hierarchyid => _chunked(
        "\xF0\x7C\x03" . join( q{}, map { short_text($_) } qw(shop sys hierarchyid) ) . "\0\0",
        \&_from_hex, catalog_name => 'udt'
    ),
    rowversion => {
        info => "\xAD\x08\x00",
        value => sub { defined $_[0] ? pack 'v/a', _from_hex( $_[0] ) : "\xFF\xFF" },
        user_type => 0x50,
        catalog_name => 'timestamp'
    },
    sql_variant => {
        info => pack( 'C V', 0x62, 8016 ),
        value => sub { defined $_[0] ? pack 'V C C l<', 6, 0x38, 0, $_[0] : "\0" x 4 }
    },
);
my %PRECISE = (
    time => [ 0x29, 'time' ],
    datetime2 => [ 0x2A, qw(time date) ],
    datetimeoffset => [ 0x2B, qw(time date offset) ]
);

# Takes a type as DDL spells it. Returns its TYPE_INFO as `info`, a function `value` that encodes
# a text or NULL, and what the catalog says of it.
sub type_of {
    my ($spelling) = @_;
    my ( $name, @sizes ) = $spelling =~ /(\w+)/gx;
    my %type = ( catalog_name => $name, precision => $sizes[0] // 0, scale => $sizes[-1] // 0 );
    return { %type, %{ _counted( pack( 'C4', 0x6A, 17, @sizes ), \&_decimal ) } }
      if $name eq 'decimal';
    return { %type, %{ $PLAIN{$name} } } if !$PRECISE{$name};
    my ( $code, @parts ) = @{ $PRECISE{$name} };
    return {
        %type,
        %{ _counted( pack( 'C C', $code, @sizes ), sub { _precise( $_[0], @sizes, @parts ) } ) }
    };
}

1;
