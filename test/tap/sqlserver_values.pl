# Each of SQL Server's types arrives exactly. FreeTDS reads them from a scripted server.

use strict;
use warnings FATAL => 'all';
use utf8;

use Encode qw(decode);
use IPC::Run qw(run);
use List::Util qw(max pairs);
use Rig;
use TdsServer;
use Test::More;

# For each type: what it becomes, and then values as the server has them, as they arrive, and as
# FreeTDS's own tsql prints them. The last two are left out where they are like the one before.
my @TYPES = (
    bit => [ 'boolean', [ 0, 'f', 0 ], [ 1, 't', 1 ] ],
    tinyint => [ 'smallint', [0], [255] ],
    smallint => [ 'smallint', [-32_768], [32_767] ],
    int => [ 'integer', [-2_147_483_648], [2_147_483_647] ],
    bigint => [ 'bigint', ['-9223372036854775808'], ['9223372036854775807'] ],
    'decimal(38,0)' => [ 'numeric(38,0)', [ '9' x 38 ], [ q{-} . '9' x 38 ], [0] ],
    'decimal(38,38)' => [ 'numeric(38,38)', [ '0.' . '0' x 37 . '1' ], [ '-0.' . '9' x 38 ] ],
    money => [ 'numeric(19,4)', ['-922337203685477.5808'], ['922337203685477.5807'], ['-0.0001'] ],
    smallmoney => [ 'numeric(10,4)', ['-214748.3648'], ['214748.3647'] ],
    real => [
        'real',
        [ '3.4028234e+38', '3.4028235e+38', '3.40282347e+38' ],
        [ '0.1', '0.1', '0.100000001' ]
    ],
    float => [
        'double precision', ['-1.7976931348623157e+308'],
        ['2.2250738585072014e-308'], ['0.30000000000000004']
    ],
    nvarchar => [ 'text', [q{}], ["é日本\N{U+1F600}? "] ],
    xml => [ 'text', ['<a>é</a>'] ],
    varbinary => [ 'bytea', [ q{}, '\x', q{} ], [ '00ff00', '\x00ff00', '00ff00' ] ],
    rowversion => [ 'bytea', [ '00000000000007d1', '\x00000000000007d1', '00000000000007d1' ] ],
    hierarchyid => [ 'bytea', [ '5ac0', '\x5ac0', 'none' ] ],
    uniqueidentifier => [
        'uuid',
        [
            '01234567-89ab-cdef-0123-456789abcdef', '01234567-89ab-cdef-0123-456789abcdef',
            '01234567-89AB-CDEF-0123-456789ABCDEF'
        ]
    ],
    date => [
        'date',
        [ '0001-01-01', '0001-01-01', 'Jan  1 1 12:00AM' ],
        [ '9999-12-31', '9999-12-31', 'Dec 31 9999 12:00AM' ]
    ],
    'time(0)' => [ 'time without time zone', [ '23:59:59', '23:59:59', 'Jan  1 1900 11:59PM' ] ],
    'time(7)' => [
        'time without time zone', [ '23:59:59.9999999', '23:59:59.999999', 'Jan  1 1900 11:59PM' ]
    ],
    smalldatetime => [
        'timestamp without time zone',
        [ '1900-01-01 00:00:00', '1900-01-01 00:00:00', 'Jan  1 1900 12:00AM' ],
        [ '2079-06-06 23:59:00', '2079-06-06 23:59:00', 'Jun  6 2079 11:59PM' ]
    ],
    datetime => [
        'timestamp without time zone',
        [ '1753-01-01 00:00:00.003', '1753-01-01 00:00:00.003', 'Jan  1 1753 12:00AM' ],
        [ '9999-12-31 23:59:59.997', '9999-12-31 23:59:59.997', 'Dec 31 9999 11:59PM' ]
    ],
    'datetime2(3)' => [
        'timestamp without time zone',
        [ '1969-12-31 23:59:59.999', '1969-12-31 23:59:59.999', 'Dec 31 1969 11:59PM' ]
    ],
    'datetime2(7)' => [
        'timestamp without time zone',
        [ '0001-01-01 00:00:00.0000010', '0001-01-01 00:00:00.000001', 'Jan  1 1 12:00AM' ],
        [ '9999-12-31 23:59:59.9999999', '9999-12-31 23:59:59.999999', 'Dec 31 9999 11:59PM' ]
    ],
    'datetimeoffset(7)' => [
        'timestamp with time zone',
        [
            '2024-01-01 03:00:00.1234565 +05:30',
            '2023-12-31 21:30:00.123456+00',
            'Jan  1 2024 03:00AM'
        ],
        [ '2024-06-30 23:00:00 -14:00', '2024-07-01 13:00:00+00', 'Jun 30 2024 11:00PM' ]
    ],
);

my @columns = ( 'id int', map { 'c' . $_ . " $TYPES[2 * $_]" } 0 .. @TYPES / 2 - 1 );
my @values = map { [ @{ $_->[1] }[ 1 .. $#{ $_->[1] } ] ] } pairs @TYPES;

# The last row has only NULLs.
sub rows_in_form {
    my ($form) = @_;
    my @rows;
    for my $id ( 0 .. max map { scalar @{$_} } @values ) {
        push @rows, [ $id, map { $_->[$id] && ( $_->[$id][$form] // $_->[$id][-1] ) } @values ];
    }
    return @rows;
}

sub as_text {
    my ( $separator, @rows ) = @_;
    return join "\n", map {
        join $separator, map { $_ // 'NULL' } @{$_}
    } @rows;
}

my $server = TdsServer->new;
$server->script( columns => \@columns, rows => [ rows_in_form(0) ] );
my $rig = Rig->new( reader => 'sqlserver', source => $server );

sub shown {
    my ($table) = @_;
    return decode( 'UTF-8', $rig->sql("\\pset null NULL\nTABLE $table ORDER BY id") );
}

{
    local $ENV{TDSVER} = '7.4';
    run(
        [
            qw(tsql -H 127.0.0.1 -U reader -P secret -D shop -J UTF-8 -o fhq -t | -p),
            $server->port
        ],
        \"SELECT * FROM t\ngo\n",
        \my $printed,
        \my $notes
    );

    # It prints nothing of a CLR type, and times only to the minute.
    is(
        decode( 'UTF-8', $printed ),
        as_text( q{|}, rows_in_form(2) ) =~ s/[|]none//rx . "\n",
        'tsql reads the same values from these bytes'
    );
}

$rig->job('t');
$rig->query_job( 'asked', 'SELECT * FROM t' );
for my $job (qw(t asked)) {
    $rig->run($job);
    is(
        $rig->columns($job),
        join( ', ', 'id integer', map { "c$_ $TYPES[2 * $_ + 1][0]" } 0 .. $#values ),
        "$job: each type has its like"
    );
    is(
        shown($job),
        as_text( q{|}, rows_in_form(1) ),
        "$job: each value is exact, at its limits and as NULL"
    );
    is( $rig->last_run( $job, 'values_changed' ),
        3, "$job: a seventh digit is counted unless it is zero" );
    is( $rig->run($job), '+0 ~0 -0', "$job: the next run finds nothing to change" );
}
is( shown('src.t'), shown('t'), 'the foreign table gives the same values' );

sub load_texts {
    my ( $texts, @options ) = @_;
    my $id = 0;
    $server->script(
        columns => [ 'id int', 'v nvarchar' ],
        rows => [ map { [ ++$id, $_ ] } @{$texts} ]
    );
    $rig->sql('DROP TABLE IF EXISTS texts');
    $rig->job( 'texts', source => 'src.t', replace => 'true', @options );
    return $rig->attempt(q{SELECT values_changed FROM sync_run('texts')});
}

load_texts( [ "\N{U+1F600}é" x 500_000 ] );
is( $rig->sql(q{SELECT v = repeat(U&'\+01F600\00E9', 500000) FROM texts}),
    't', 'a long text arrives whole' );

my @BAD = ( "a?\x{D83D}", "\x{DE00}b", "c\0", 'fine?' );
load_texts( \@BAD );
$rig->has(
    $rig->messages,
    [ '22021', 'column "v", key (id)=(1)', 'not valid Unicode' ],
    'half a surrogate pair is an error'
);
is(
    load_texts( \@BAD, invalid_char => q{#} ) . q{ } . $rig->rows('texts'),
    '3 1|a?# 2|#b 3|c# 4|fine?',
    'or replaced and counted, as NUL is'
);
is(
    load_texts( \@BAD, invalid_char => q{#}, transport => 'fdw' ) . q{ } . $rig->rows('texts'),
    '3 1|a?# 2|#b 3|c# 4|fine?',
    'also through the wrapper'
);
load_texts( \@BAD, on_bad_row => 'set_aside' );
is(
    $rig->rows('texts') . q{ } . $rig->rows( 'sync_rejects', q{key ->> 'id'} ),
    '4|fine? 1 2 3',
    'or set aside'
);

$server->script( columns => [ 'id int', 'v sql_variant' ], rows => [ [ 1, 5 ] ] );
$rig->fails(
    $rig->job_sql( 'variant', source => 'src.t' ),
    [ '0A000', 'column "v"', 'except_columns' ],
    'sql_variant is refused'
);
$rig->job( 'variant', source => 'src.t', except_columns => 'v' );
is( $rig->run('variant'), '+1 ~0 -0', 'and the hint works' );

$server->script(
    columns => ['at datetime2(7)'],
    rows => [ map { ["2024-01-01 00:00:00.000000$_"] } 1, 2 ]
);
$rig->job( 'close', source => 'src.t' );
$rig->run_fails(
    'close',
    [ '21000', 'seventh digit' ],
    'two keys that differ only in the seventh digit are not merged'
);

$server->script(
    columns => [ 'id int', 'at datetime2(7)' ],
    rows => [ [ 1, '2024-01-01 00:00:00.0000013' ] ]
);
$rig->job( 'limited', source => 'src.t', mode => 'upsert', cursor => 'at', max_rows => 1 );
$rig->run('limited');
like(
    $rig->last_run( 'limited', 'strategy' ),
    qr/up\sto\s.*00:00:00[.]000001\b/x,
    'max_rows can end a run at a time with a seventh digit'
);

$server->script(
    columns => [ 'id int', 'at datetime2(7)' ],
    rows => [ [ 1, '2024-01-01 00:00:00.0000015' ] ]
);
$rig->job( 'events', source => 'src.t', mode => 'full', cursor => 'at' );
$rig->run('events') for 1 .. 2;
$rig->has(
    $server->heard,
    [q{[at] > CAST('2024-01-01 00:00:00.0000019' AS datetime2)}],
    'a watermark is past all values that were cut to it'
);

$server->script( columns => [ 'id int', 'v varchar' ], rows => [ [ 1, 'é' ] ] );
my @BY_TEXT = ( mode => 'upsert', key => 'id', cursor => 'v' );
$rig->job( 'sorted', source => 'src.t', @BY_TEXT );
$rig->query_job( 'sorted_query', 'SELECT * FROM t', @BY_TEXT );
$rig->run($_) for qw(sorted sorted sorted_query sorted_query);
$rig->has(
    decode( 'UTF-8', $server->heard ),
    [
        q{[v] > CAST(N'é' COLLATE Latin1_General_CI_AS AS varchar(8000))},
        q{CAST([v] AS nvarchar(max)) > N'é'},
        'ORDER BY CAST([v] AS nvarchar(max)) DESC'
    ],
    'a varchar is compared by the rules that it is sorted by'
);

done_testing();
