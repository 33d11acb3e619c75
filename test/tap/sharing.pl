# Jobs that fill one table: by their constants, or by a declared delete mode.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader source_sql);
use Test::More;

sub constants {
    my ($rig) = @_;
    $rig->source->sql(
        "CREATE TABLE $_ (id int PRIMARY KEY, v text); INSERT INTO $_ VALUES (1, '$_'), (2, '$_')")
      for qw(eu us);
    my %modes = (
        mirror => [],
        full => [ mode => 'full' ],
        history => [ mode => 'history' ],
        keyless => [ key => 'none' ]
    );
    for my $mode ( sort keys %modes ) {
        for my $region (qw(eu us)) {
            $rig->job(
                "${region}_$mode",
                source => "src.$region",
                target => "all_$mode",
                constants => qq({"region": "${region}'s", "n": 1}),
                verify_count => 'true',
                @{ $modes{$mode} }
            );
            $rig->run("${region}_$mode");
        }
    }
    $rig->source->sql('DELETE FROM eu WHERE id = 1');
    for my $mode ( sort keys %modes ) {
        $rig->run("eu_$mode");
        $rig->is(
            $rig->rows(
                $mode eq 'history' ? 'sync_as_of(NULL::all_history, now())' : "all_$mode",
                'region, n, id'
            ),
            q{eu's|1|2 us's|1|1 us's|1|2},
            "$mode touches only the rows of its constants"
        );
    }
    return;
}

each_reader( \&constants );

my ( $rig, $tenant ) = map { Rig->new } 1 .. 2;
$_->source->sql(
    'CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, current_database())')
  for $rig, $tenant;
$rig->sql( source_sql( 'other', $tenant->source->uri )
      . q{; SELECT sync_add_tables('src', 'dw', mode => 'upsert')} );
my $SECOND = q{SELECT sync_add_tables('other', 'dw', mode => 'upsert')};
$rig->fails(
    $SECOND,
    [ '22023', 'same rows of dw.t', 'HINT:  Give each job its own constants' ],
    'two tenants cannot overwrite each other'
);
is( $rig->sql("SELECT FROM sync_set_table('dw.t', delete_mode => 'off'); $SECOND") =~ s/\s//grx,
    1, 'unless the table has a delete_mode' );

$rig->job( 'one', source => 'src.t', target => 'scoped', constants => '{"n": 1.0}' );
$rig->fails(
    $rig->job_sql( 'two', source => 'other.t', target => 'scoped', constants => '{"n": 1.00}' ),
    ['same rows of public.scoped'],
    'constants that are equal in another spelling are one scope'
);
$rig->job( 'two', source => 'other.t', target => 'scoped', constants => '{"n": 2.0}' );
$rig->fails(
    q{SELECT sync_alter_job('two', constants => '{"n": 1}')},
    ['same rows of public.scoped'],
    'nor can a job be altered into sharing'
);

my $SAME_TEXT =
  q{SET search_path = %1$s, public; SELECT sync_create_job('by_%1$s', target => 'public.by_path', mode => 'upsert', key => 'id', query => 'TABLE t')};
$rig->sql( sprintf $SAME_TEXT, 'src' );
$rig->fails(
    sprintf( $SAME_TEXT, 'other' ),
    ['same rows of public.by_path'],
    'one query under two search paths is two sources'
);

done_testing();
