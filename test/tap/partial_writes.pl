# Options that limit what a run writes, and after_sql, on every reader.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

sub partial_writes {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE p (id int PRIMARY KEY, a int, b int, m timestamp); INSERT INTO p VALUES (1, 0, 0, '2024-01-01'), (2, 0, 0, '2024-02-01'), (3, 0, 0, '2024-03-01')}
    );
    my %jobs = (
        only => [ [ update_columns => 'a' ], '+0 ~2 -1', '2|1|0 3|1|0' ],
        all_but =>
          [ [ update_columns => 'a', invert_update_columns => 'true' ], '+0 ~2 -1', '2|0|1 3|0|0' ],
        absent => [ [ mode => 'append', cursor => 'none' ], '+0 ~0 -0', '1|0|0 2|0|0 3|0|0' ],
        again => [
            [ mode => 'append', cursor => 'none', key => 'none' ],
            '+2 ~0 -0',
            '1|0|0 2|0|0 2|1|1 3|0|0 3|1|0'
        ],
        by_time => [ [ cursor => 'm' ], '+0 ~2 -1', '2|1|1 3|1|0' ],
        marked => [ [ on_delete => 'mark' ], '+0 ~2 -1', '1|0|0 2|1|1 3|1|0' ],
        tracked => [
            [
                mode => 'history',
                track_columns => 'b',
                on_delete => 'keep',
                period_columns => 'since, until'
            ],
            '+0 ~2 -0',
            '1|0|0 2|0|0 2|1|1 3|1|0'
        ],
    );
    for my $name ( sort keys %jobs ) {
        $rig->job( "p_$name", source => 'src.p', @{ $jobs{$name}[0] } );
        $rig->run("p_$name");
    }
    $source->sql(q{DELETE FROM p WHERE id = 1; UPDATE p SET a = 1, b = 3 - id, m = '2024-04-01'});
    for my $name ( sort keys %jobs ) {
        my ( undef, $counts, $rows ) = @{ $jobs{$name} };
        $rig->is(
            $rig->run("p_$name") . q{ } . $rig->rows( "p_$name", 'id, a, b' ),
            "$counts $rows",
            "$name writes what it should"
        );
        next if $name eq 'again';
        my $before = $rig->rows( "p_$name", 'ctid, xmin, xmax' );
        $rig->run( "p_$name", recheck => $_ ) for qw(false true);
        $rig->is( $rig->rows( "p_$name", 'ctid, xmin, xmax' ),
            $before, "$name then writes no tuple" );
    }
    $rig->is( $rig->rows( 'p_marked WHERE _sync_deleted_at IS NOT NULL', 'id' ),
        '1', 'a deleted row is marked' );
    $source->sql(q{INSERT INTO p VALUES (1, 0, 0, '2020-01-01')});
    $rig->is( $rig->run('p_marked') . $rig->rows( 'p_marked', 'count(_sync_deleted_at)' ),
        '+0 ~1 -00', 'and cleared when it returns' );
    $rig->is( $rig->run('p_by_time'), '+1 ~0 -0', 'a mirror finds a row that its cursor missed' );

    $rig->sql('CREATE TABLE seen (n bigint CHECK (n < 4))');
    $rig->job( 'p', after_sql => 'INSERT INTO seen SELECT count(*) FROM p' );
    $rig->run('p');
    $source->sql('INSERT INTO p (id) VALUES (4)');
    $rig->run_fails( 'p', ['23514'], 'a failing after_sql fails the run' );
    $rig->is( $rig->rows('seen') . $rig->rows( 'p', 'count(*)' ),
        '33', 'after_sql sees the rows, and shares their fate' );
    return;
}

each_reader( \&partial_writes );

done_testing();
