# Incremental reads lose no row, on every reader.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

sub ties {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE tie (id int PRIMARY KEY, m timestamp); INSERT INTO tie VALUES (1, '2024-01-01 10:00')}
    );
    $rig->job( 'tie', mode => 'upsert', cursor => 'm', lookback => '0' );
    $rig->run('tie');
    $source->sql(q{INSERT INTO tie VALUES (2, '2024-01-01 10:00')});
    $rig->is( $rig->run('tie'), '+1 ~0 -0', 'a row that ties with the watermark arrives' );

    $source->sql(
        q{CREATE TABLE crowd (id int PRIMARY KEY, m timestamp); INSERT INTO crowd SELECT n, '2024-01-01 10:00' FROM }
          . $source->series(3000) );
    for my $mode (qw(append upsert)) {
        $rig->job(
            "crowd_$mode",
            source => 'src.crowd',
            mode => $mode,
            cursor => 'm',
            max_rows => 1000
        );
        $rig->is(
            join( q{, }, map { $rig->run("crowd_$mode") } 1 .. 4 ),
            '+1000 ~0 -0, +1000 ~0 -0, +1000 ~0 -0, +0 ~0 -0',
            "$mode resumes within a tie"
        );
    }
    $source->sql(q{UPDATE crowd SET m = '2024-01-02 10:00'});
    $rig->alter( 'crowd_upsert', reset => 'max_rows' );
    $rig->is(
        join( q{, }, map { $rig->run('crowd_upsert') } 1 .. 3 ),
        '+0 ~3000 -0, +0 ~0 -0, +0 ~0 -0',
        'rows that are read again are not written'
    );

    $source->sql(
        q{CREATE TABLE loose (m int, v int); INSERT INTO loose VALUES (1, 1), (2, 1), (2, 1), (2, 2), (3, 1)}
    );
    $rig->job( 'loose', mode => 'append', cursor => 'm', max_rows => 2 );
    $rig->is(
        join( q{, }, map { $rig->run('loose') } 1 .. 3 ),
        '+4 ~0 -0, +1 ~0 -0, +0 ~0 -0',
        'without a key, a run finishes its tie and repeats no row'
    );
    $source->sql(q{INSERT INTO loose VALUES (2, 1), (NULL, 9)});
    $rig->is(
        $rig->run('loose') . $rig->run('loose'),
        '+2 ~0 -0+0 ~0 -0',
        'a late copy and a NULL cursor arrive once without a key'
    );
    return;
}

sub late_rows {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql('CREATE TABLE late (id int PRIMARY KEY, updated_by text, updated_at timestamp)');
    $rig->job( 'late_append', source => 'src.late', mode => 'append', cursor => 'auto' );
    $rig->job( 'late', mode => 'upsert', cursor => 'auto' );
    $rig->has(
        $rig->messages,
        ['uses column "updated_at" as its cursor'],
        'auto picks the timestamp'
    );
    my $slow = $source->hold(q{BEGIN; INSERT INTO late VALUES (1, 'a', '2024-01-01 10:00')});
    $source->sql(q{INSERT INTO late VALUES (2, 'b', '2024-01-01 10:01')});
    $rig->run($_) for qw(late late_append);
    $slow->('COMMIT');
    $rig->is( $rig->run($_), '+1 ~0 -0', "a late commit arrives in $_" ) for qw(late late_append);

    $source->sql(q{INSERT INTO late VALUES (3, 'c', NULL)});
    $rig->is( $rig->run('late'), '+1 ~0 -0', 'a NULL cursor arrives' );

    $rig->alter( 'late', lookback => '5 days' );
    $source->sql( q{INSERT INTO late SELECT 100 + n, 'x', }
          . $source->choose( mysql => q{'2024-01-01' + INTERVAL n DAY}, postgres => q{date '2024-01-01' + n}, sqlserver => q{DATEADD(day, n, CAST('2024-01-01' AS date))} )
          . ' FROM '
          . $source->series(40) );
    $rig->is( $rig->run('late'), '+40 ~0 -0', 'an outage longer than the lookback leaves no gap' );
    $rig->run('late');
    $rig->is(
        $rig->last_run( 'late', 'rows_read, watermark' ),
        '7|2024-02-10 00:00:00',
        'an idle run reads only the lookback, and keeps the watermark'
    );
    $rig->sql('TRUNCATE late');
    $rig->is( $rig->run('late'), '+43 ~0 -0', 'an emptied target is loaded again' );
    $rig->sql('DROP TABLE late');
    $rig->is( $rig->run('late'), '+43 ~0 -0', 'so is a dropped one' );
    return;
}

sub odd_times {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE fine (id int PRIMARY KEY, m timestamp); INSERT INTO fine VALUES (1, '2024-03-02 10:00:00.100001')}
    );
    $rig->job( 'fine', mode => 'append', key => 'none', cursor => 'm', lookback => '0' );
    $rig->sql(q{SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Tokyo'; SELECT sync_run('fine')});
    $source->sql(q{INSERT INTO fine VALUES (2, '2024-03-02 10:00:00.100002')});
    $rig->run('fine');
    $rig->is(
        $rig->last_run( 'fine', 'rows_read, rows_inserted, watermark' ),
        '1|1|2024-03-02 10:00:00.100002',
        'the watermark keeps its microseconds'
    );

    $rig->job(
        'boundless',
        source => 'src.fine',
        mode => 'upsert',
        cursor => 'm',
        start_value => '-infinity'
    );
    $rig->is( $rig->run('boundless'), '+2 ~0 -0', 'a start_value can be infinite' );

    my $far = $source->is_postgres ? 'infinity' : '9999-12-31';
    $source->sql(
        "CREATE TABLE future (id int PRIMARY KEY, m timestamp); INSERT INTO future VALUES (1, '2099-01-01'), (2, '$far'), (3, '2020-01-01')"
    );
    $rig->job( 'future', mode => 'upsert', cursor => 'm' );
    $rig->run('future');
    $rig->has(
        $rig->messages,
        [ 'WARNING', 'is in the future in 2 row(s)' ],
        'future dates give a warning'
    );
    $source->sql('INSERT INTO future VALUES (4, now())');
    $rig->is( $rig->run('future'), '+1 ~0 -0', 'and do not hide the next row' );
    $rig->job(
        'future_append',
        source => 'src.future',
        target => 'future',
        mode => 'append',
        cursor => 'm',
        start_value => 'target',
        max_rows => 1
    );
    $source->sql('INSERT INTO future VALUES (5, now())');
    $rig->run('future_append') for 1 .. 2;
    $rig->is( $rig->rows( 'future', 'id' ),
        '1 2 3 4 5', 'nor when they are the furthest in the target' );
    return;
}

sub collations {
    my ($rig) = @_;
    my $source = $rig->source;
    if ( $source->is_postgres && !$source->sql(q{SELECT to_regcollation('"und-x-icu"')}) ) {
        Test::More->builder->skip('this PostgreSQL has no ICU, for a case-insensitive collation');
        return;
    }
    my ( $text, $binary, $hash ) = @{
        $source->choose(
            mysql => [ 'varchar(9) COLLATE utf8mb4_general_ci', 'binary(16)', q{unhex(md5('%d'))} ],
            postgres => [ 'text COLLATE blind', 'bytea', q{decode(md5('%d'), 'hex')} ],
            sqlserver => [ 'varchar(9) COLLATE Latin1_General_CI_AS', 'binary(16)', q{HASHBYTES('MD5', '%d')} ]
        )
    };
    my @ids = map { sprintf $hash, $_ } 1 .. 9;
    $source->sql(
        q{CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)}
    ) if $source->is_postgres;
    $source->sql(
        "CREATE TABLE words (k $text PRIMARY KEY); INSERT INTO words VALUES ('a'), ('B'), ('c'), ('_x');"
          . "CREATE TABLE bins (k $binary PRIMARY KEY); INSERT INTO bins VALUES "
          . join q{,},
        map { "($_)" } @ids
    );
    for my $mode (qw(mirror append)) {
        for ( [ words => 4 ], [ bins => 9 ] ) {
            my ( $table, $count ) = @{$_};
            $rig->job(
                "${table}_$mode",
                source => "src.$table",
                mode => $mode,
                chunk_size => 1,
                cursor => $mode eq 'append' ? 'k' : undef
            );
            $rig->run("${table}_$mode");
            $rig->is( $rig->last_run( "${table}_$mode", 'rows_read, rows_inserted' ),
                "$count|$count", "$mode reads each of $table once" );
        }
    }
    $rig->job( 'words', mode => 'append', cursor => 'k', max_rows => 1 );
    $rig->has( $rig->messages, [ 'WARNING', 'has no lookback' ], 'a text cursor gets a warning' );
    $rig->run('words') for 1 .. 4;
    $rig->is( $rig->rows('words'), 'B _x a c', 'max_rows follows the order of the source' );
    return;
}

sub shared_targets {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE item (id int PRIMARY KEY, v text, m timestamp); INSERT INTO item VALUES (1, 'a', '2024-01-01'), (2, 'b', '2024-02-01')}
    );
    $rig->job( 'item', mode => 'append', cursor => 'm', max_rows => 1 );
    $rig->run('item') for 1 .. 2;
    $source->sql(q{UPDATE item SET v = 'A', m = '2024-01-02' WHERE id = 1});
    $rig->job(
        'item_upsert',
        source => 'src.item',
        target => 'item',
        mode => 'upsert',
        cursor => 'm'
    );
    $rig->is( $rig->run('item_upsert'),
        '+0 ~1 -0', 'a job that takes over reads everything first' );

    $rig->sql(q{SELECT sync_set_table('item', delete_mode => 'off')});
    $rig->job(
        'item_full',
        source => 'src.item',
        target => 'item',
        mode => 'full',
        filter => 'id = 2'
    );
    $rig->has(
        $rig->messages,
        [ 'WARNING', q{may remove the other's rows} ],
        'a deleting neighbour gives a warning'
    );
    $rig->run('item_full');
    $rig->is( $rig->run('item_upsert'),
        '+1 ~0 -0', 'a job starts over after another removed its rows' );

    $rig->sql(q{DELETE FROM item WHERE id = 1; SELECT sync_reset('item_upsert', '2024-01-20')});
    $rig->is( $rig->run('item_upsert'), '+0 ~0 -0', 'a moved watermark is respected' );
    $rig->sql(q{SELECT sync_reset('item_upsert')});
    $rig->is( $rig->run('item_upsert'), '+1 ~0 -0', 'a forgotten one reads everything' );
    return;
}

# A view has no unique key, so its rows' cursors decide between two with one key.
sub cursor_goes_back {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(q{CREATE TABLE overlap (id int PRIMARY KEY, v int, m int); INSERT INTO overlap VALUES (1, 1, 20)});
    $source->sql('CREATE VIEW overlapping AS SELECT * FROM overlap');
    $rig->job( 'overlapping', key => 'id', cursor => 'm', lookback => 10 );
    $rig->run('overlapping');
    $source->sql('UPDATE overlap SET v = 2, m = 15');
    $rig->run('overlapping');
    return $rig->is( $rig->rows('overlapping'), '1|2|15', 'an update that commits later with an earlier cursor arrives' );
}

each_reader( sub { ties(@_); late_rows(@_); cursor_goes_back(@_); odd_times(@_); collations(@_); shared_targets(@_) } );
done_testing();
