# Odd names of tables and columns, in every mode and on every reader.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

my @MODES = qw(mirror full append upsert history);

sub odd_names {
    my ($rig) = @_;
    $rig->source->sql(
        q{CREATE TABLE "Odd's" ("order" int PRIMARY KEY, "ModifiedAt" timestamp, "a""b c" text, größe int, t int, s int); INSERT INTO "Odd's" VALUES (1, '2024-01-01', 'x', 1, 1, 1)}
    );
    for my $mode (@MODES) {
        $rig->job(
            "odd_$mode",
            source => q{src."Odd's"},
            target => qq{"My Schema"."Odd $mode"},
            mode => $mode,
            chunk_size => 1
        );
        $rig->run("odd_$mode");
    }
    $rig->source->sql(
        q{UPDATE "Odd's" SET "a""b c" = 'y', "ModifiedAt" = '2024-01-02'; INSERT INTO "Odd's" VALUES (2, '2024-01-02', 'z', 2, 2, 2)}
    );
    my %expected = ( append => '1|x|1 2|z|2', history => '1|x|1 1|y|1 2|z|2' );
    for my $mode (@MODES) {
        $rig->run("odd_$mode");
        $rig->is(
            $rig->rows( qq{"My Schema"."Odd $mode"}, '"order", "a""b c", größe' ),
            $expected{$mode} // '1|y|1 2|z|2',
            "odd names work in $mode"
        );
    }
    $rig->job( 'odd_some', source => q{src."Odd's"}, columns => ' ORDER ,"a""b c", GRÖßE' );
    $rig->run('odd_some');
    $rig->is( $rig->rows('odd_some'), '1|y|1 2|z|2', 'and in lists, in any letter case' );
    return;
}

each_reader( \&odd_names );

done_testing();
