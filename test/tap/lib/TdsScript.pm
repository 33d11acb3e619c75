package TdsScript;

# What TdsServer answers. A script has one table, dbo.t, whose first column is its key:
#
#   columns      [ 'id int', 'v nvarchar' ]
#   rows         [ [ 1, 'a' ] ], as texts
#   is_keyless   it has no key after all
#   no_snapshot  the database does not allow snapshot isolation
#   active       what MIN_ACTIVE_ROWVERSION gives, in hex
#   faults       one for each of the next reads. Each may have:
#                  rows    those that the read meets, in place of the table's
#                  error   a number, sent after them
#                  end     'cut' or 'hang' after them, or 'unconfirmed' for an end without a count
#                  alter   the table counts as altered from then on

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use List::Util qw(all any first);
use TdsTypes qw(short_text type_of utf16);

our @EXPORT_OK = qw(answer done error);

my ( $DONE_ERROR, $DONE_COUNT ) = ( 0x02, 0x10 );

sub done {
    my ( $status, $count ) = @_;
    return pack 'C v v Q<', 0xFD, $status // 0, 0xC1, $count // 0;
}

sub error {
    my ( $number, $text ) = @_;
    my $body =
        pack( 'V C C v', $number, 1, 14, length $text )
      . utf16($text)
      . short_text('scripted')
      . short_text(q{})
      . pack 'V', 1;
    return pack( 'C v/a', 0xAA, $body ) . done($DONE_ERROR);
}

# A row with several NULLs comes as NBCROW, as from the real server.
sub _row {
    my ( $types, $row ) = @_;
    my @places = 0 .. $#{$types};
    my @present = grep { defined $row->[$_] } @places;
    return "\xD1" . join q{}, map { $types->[$_]{value}->( $row->[$_] ) } @places
      if @places - @present < 2;
    return "\xD2" . pack( 'b*', join q{}, map { defined $row->[$_] ? 0 : 1 } @places ) . join q{},
      map { $types->[$_]{value}->( $row->[$_] ) } @present;
}

# Without its end.
sub _rows {
    my ( $columns, @rows ) = @_;
    my @types = map { type_of( ( split q{ } )[-1] ) } @{$columns};
    my @names = map { /^(\w+)\s/x ? $1 : q{} } @{$columns};
    return join q{}, pack( 'C v', 0x81, scalar @types ), (
        map {
                pack( 'V v', $types[$_]{user_type} // 0, 1 )
              . $types[$_]{info}
              . short_text( $names[$_] )
        } 0 .. $#types
      ),
      map { _row( \@types, $_ ) } @rows;
}

sub _result {
    my ( $columns, @rows ) = @_;
    return _rows( $columns, @rows ) . done( $DONE_COUNT, scalar @rows );
}

sub _names {
    my ($script) = @_;
    return map { ( split q{ } )[0] } @{ $script->{columns} };
}

sub _place {
    my ( $script, $name ) = @_;
    my @names = _names($script);
    return first { $names[$_] eq $name } 0 .. $#names;
}

# Of a WHERE clause it knows only a list of keys, and comparisons of a rowversion.
sub _meets {
    my ( $script, $sql, $row ) = @_;
    return 0 if $sql =~ /\]\sIN\s[(]([^)]*)/x && !any { $_ eq $row->[0] } split /,\s/x, $1;
    return all {
        my ( $name, $sign, $value ) = /(\w+)\]\s(\S+)\s0x(\w+)/x;
        index( $sign, ( q{=}, q{>}, q{<} )[ $row->[ _place( $script, $name ) ] cmp $value ] ) >= 0
    } $sql =~ /(\w+\]\s[<>=]+\s0x\w+)/gx;
}

# A column, and its value in a row, as an item of the select list asks for it.
sub _item {
    my ( $script, $item ) = @_;
    my $place = _place( $script, $item =~ /\[(\w+)\]/x );
    my $column = $script->{columns}[$place];
    return [ $column, sub { $_[0][$place] } ] if $item !~ /AS\svarbinary/x;
    my $is_text = type_of( ( split q{ }, $column )[-1] )->{is_text};
    return [
        'varbinary',
        sub {
            $is_text && defined $_[0][$place] ? unpack 'H*', utf16( $_[0][$place] ) : $_[0][$place];
        }
    ];
}

sub _read {
    my ( $script, $sql ) = @_;
    my ($list) = $sql =~ /^SELECT\s(?:TOP\s\S+\s)?(.*?)\sFROM/x;
    my @items =
      map { _item( $script, $_ ) } $list eq q{*} ? map { "[$_]" } _names($script) : split /,/x,
      $list;
    my @columns = map { $_->[0] } @items;
    return _result( \@columns ) if $sql =~ /^SELECT\sTOP\s[(]0/x;

    my $fault = shift @{ $script->{faults} } // {};
    $script->{alterations}++ if $fault->{alter};
    my @rows = grep { _meets( $script, $sql, $_ ) } @{ $fault->{rows} // $script->{rows} };
    if ( $sql =~ /^SELECT\sTOP\s[(]1[)].*\[(\w+)\]\sDESC/x ) {
        my $place = _place( $script, $1 );
        @rows = grep { defined } ( sort { $b->[$place] cmp $a->[$place] } @rows )[0];
    }
    for my $row (@rows) {
        $row = [ map { $_->[1]->($row) } @items ];
    }
    my $start = _rows( \@columns, @rows );
    return $start . error( $fault->{error}, 'A scripted error.' ) if $fault->{error};
    return $start . done( $DONE_COUNT, scalar @rows ) if !$fault->{end};
    return $fault->{end} eq 'unconfirmed' ? $start . done($DONE_ERROR) : ( $start, $fault->{end} );
}

sub _columns {
    my ($script) = @_;
    my @rows;
    for my $column ( @{ $script->{columns} } ) {
        my ( $name, $type ) = split q{ }, $column;
        push @rows,
          [
            $name, @{ type_of($type) }{qw(catalog_name precision scale)},
            -1, @rows + 1, @rows ? 1 : 0,
            1, 'Latin1_General_CI_AS'
          ];
    }
    return _result( [qw(nvarchar nvarchar tinyint tinyint smallint int bit int nvarchar)], @rows );
}

sub _object {
    my ( $script, $width ) = @_;
    my @row = (
        7, 'dbo', 't', '2026-01-01 00:00:0' . ( $script->{alterations} // 0 ),
        'U ', '2026-01-01', 1
    );
    my @types = qw(int nvarchar nvarchar datetime nvarchar datetime bigint);
    return _result( [ @types[ 0 .. $width - 1 ] ], [ @row[ 0 .. $width - 1 ] ] );
}

my @CATALOG = (
    [
        SYSUTCDATETIME => sub {
            _result(
                [qw(datetime2(7) datetime2(7) tinyint varbinary nvarchar)],
                [ ('2030-01-01 00:00:00') x 2, $_[0]{no_snapshot} ? 0 : 1, '6100', 'dbo' ]
            );
        }
    ],
    [ MIN_ACTIVE_ROWVERSION => sub { _result( ['varbinary'], [ $_[0]{active} // 'ff' x 8 ] ) } ],
    [ 'sys.schemas' => sub { _result( [qw(nvarchar nvarchar)], [ 't', 'U ' ] ) } ],
    [ 'DISTINCT SCHEMA_NAME' => sub { _result( ['nvarchar'], ['dbo'] ) } ],
    [ 'sys.partitions' => sub { _object( $_[0], 7 ) } ],
    [ 'sys.objects' => sub { _object( $_[0], 4 ) } ],
    [ HAS_PERMS_BY_NAME => \&_columns ],
    [
        is_primary_key => sub {
            _result( [qw(int nvarchar nvarchar nvarchar int)],
                $_[0]{is_keyless} ? () : [ 1, ( _names( $_[0] ) )[0], 't', 't', undef ] );
        }
    ],
    [ 'TOP (0) 0' => sub { _result( ['int'] ) } ],
    [ 'sys.' => sub { _result( [qw(nvarchar nvarchar)] ) } ],
);

# Returns the reply, and then 'cut' or 'hang' if it is to stay unfinished.
sub answer {
    my ( $script, $sql ) = @_;
    my $known = first { index( $sql, $_->[0] ) >= 0 } @CATALOG;
    return $known->[1]->($script) if $known;
    return $sql =~ /^SELECT\s.*\sFROM\s/x ? _read( $script, $sql ) : done();
}

1;
