import numpy as np
import pytest
from scipy.special import expit

from jmreport.model.dataset import CENSORED, Dataset, FollowUp, Measurements
from jmreport.predictions import running
from jmreport.predictions.accuracy import accuracy, auc
from jmreport.predictions.outcomes import CensoringWeights, Outcomes
from jmreport.predictions.ranking import BLOCK, RiskPairs, RiskRanking, pair_signs, random_blocks
from tests.studies import analysed, own_study

LOST = CENSORED


def outcomes_of(time, cause, horizon):
    return Outcomes(
        FollowUp(np.zeros(len(time)), np.array(time, float), np.array(cause)), 0, horizon
    )


def block(members, risks):
    risks = np.array(risks, float)[:, None]
    return RiskPairs(np.array(members), pair_signs(risks, np.ones_like(risks)))


def measured(time, cause, risks, horizon, *measurements):
    """For risks that owe nothing to these outcomes."""
    risks, rng = np.array(risks), np.random.default_rng(0)
    blocks = [block(some, risks[some]) for some in random_blocks(len(risks), BLOCK, rng)]
    outcomes = outcomes_of(time, cause, horizon)
    data = Dataset(np.arange(len(risks)), measurements, outcomes.follow_up)
    return accuracy(outcomes, data, RiskRanking(risks, blocks, risks, 0 * risks), rng)


def test_six_subjects_by_hand():
    """The one lost at 2 hands its weight to the other like subject still followed, who has the
    event at 4, in the window. So cases weigh 1, 2 and 1, and the two controls 1 each."""
    found = measured([1, 2, 4, 3, 5, 6], [0, LOST, 0, 0, 0, LOST], [0.6] * 3 + [0.2] * 3, 4)
    assert (found.events, found.censored, found.event_free) == (3, 1, 2)
    assert found.auc.value == pytest.approx((3 + 0.5) / 4)
    assert found.brier.value == pytest.approx((3 * 0.16 + 0.64 + 2 * 0.04) / 6)
    assert [group.observed.value for group in found.groups] == pytest.approx([1 / 3, 1])
    assert found.null_brier == pytest.approx(2 / 9)


def test_aalen_johansen_by_hand_with_a_competing_event_and_a_tie():
    """Of six, 1/6 has the other event, and 1/6 the event at 2. The loss at 2 comes after that, and
    leaves 4/6 to three subjects. In the resample, it leaves two of five to the fifth subject."""
    outcomes = outcomes_of([1, 2, 2, 3, 9, 9], [1, LOST, 0, 0, 0, LOST], 4)
    weighting = CensoringWeights(outcomes, np.zeros(6, int), np.ones((6, 2)))
    weights = weighting.weights(np.array([[1.0] * 6, [0, 1, 3, 0, 1, 0]]))
    np.testing.assert_allclose(weights, [[1, 0, 1, 4 / 3, 4 / 3, 4 / 3], [0, 0, 3, 0, 2, 0]])


def test_the_lost_are_stood_in_for_by_those_as_likely_to_be_lost():
    outcomes, staying = outcomes_of([1, 2, 9], [LOST, 0, 0], 4), np.array([[1, 1], [1, 2], [1, 1]])
    weights = CensoringWeights(outcomes, np.zeros(3, int), staying).weights(np.ones((1, 3)))
    np.testing.assert_allclose(weights, [[0, 2, 1]])


def test_a_group_that_was_all_lost_does_not_read_as_free_of_risk():
    found = measured([1, 1, 2, 9], [LOST, LOST, 0, 0], [0.6, 0.6, 0.2, 0.2], 4)
    assert [(group.subjects, group.observed.value) for group in found.groups] == [(4, 0.5)]


def test_like_subjects_tie_whatever_their_weights():
    """Alone, the weights give risks of 0.18, 0.42 and 0.37. The third is always the lowest."""
    risks = np.array([[0.1, 0.5], [0.1, 0.5], [0.05, 0.45]])
    weights = np.array([[0.8, 0.2], [0.2, 0.8], [0.2, 0.8]])
    assert pair_signs(risks, weights).tolist() == [[0, 0, 1], [0, 0, 1], [-1, -1, 0]]


def test_pairs_are_counted_within_blocks_only():
    """The first block's case beats one control and ties one. The second's loses to its one."""
    risks = np.array([0.2, 0.1, 0.2, 0.8, 0.9])
    ranking = RiskRanking(
        risks, [block([0, 1, 2], risks[:3]), block([3, 4], risks[3:])], risks, risks
    )
    assert auc(ranking, np.array([1, 0, 0, 1, 0], bool), np.ones((1, 5))) == pytest.approx([0.5])


def test_groups_follow_the_comparisons_unless_own_futures_alone_tell_them_apart():
    common, blocks = np.array([0.1, 0.2, 0.3, 0.4]), [block(range(4), [1, 3, 2, 4])]
    assert RiskRanking(common, blocks, common, np.full(4, 0.09)).groups().tolist() == [0, 1, 0, 1]
    assert RiskRanking(common, blocks, common, np.full(4, 0.11)).groups().tolist() == [0, 0, 0, 0]


def test_the_weights_undo_withdrawal_on_a_value_seen_after_the_landmark():
    rng, n = np.random.default_rng(1), 8000
    known, later = rng.normal(size=(2, n))
    time, risks = 1 + rng.exponential(np.exp(1 - known - later)), expit(known - 1)
    lost = np.where(rng.random(n) < expit(known + later - 1), rng.uniform(1, 1.2, n), 9)
    visits = Measurements(np.arange(n), np.ones(n), later)
    censored = np.minimum(time, lost), np.where(time < lost, 0, LOST), risks, 2
    complete, found = measured(time, np.zeros(n, int), risks, 2), measured(*censored, visits)
    assert found.auc.value == pytest.approx(complete.auc.value, abs=0.01)
    assert found.brier.value == pytest.approx(np.mean(((time <= 2) - risks) ** 2), abs=0.01)

    def overall(each):
        return sum(group.subjects * group.observed.value for group in each.groups) / n

    assert overall(found) == pytest.approx(np.mean(time <= 2), abs=0.01)
    assert overall(measured(*censored)) < np.mean(time <= 2) - 0.025


def two_arms(folder, settings, **sections):
    """Of 40 an arm, 8 and 24 die in the window. Four more enter too late to count."""
    arm = np.repeat([0, 1, 1], [40, 40, 4])
    died = np.concatenate([np.arange(40) < 8, np.arange(40) < 24, [0] * 4])
    subjects = {"id": range(84), "arm": arm, "died": died, "entry": [0] * 80 + [1] * 4}
    subjects["time"] = np.where(died, np.random.default_rng(0).uniform(0.1, 2, 84), 2.5)
    survival = {"time": "time", "status": "died", "censored": 0, "entry": "entry"}
    survival["events"] = {"death": {"status": 1, "formula": "~ arm", "baseline": "exponential"}}
    predictions = {"p": {"landmarks": 0, "window": 2} | settings}
    spec = own_study(
        folder, {"subjects": subjects}, survival=survival, predictions=predictions, **sections
    )
    (at,) = analysed(spec).results.predictions[0].landmarks
    found = at.events[0].accuracy
    assert [g.subjects for g in found.groups] == [40, 40]
    assert [g.observed.value for g in found.groups] == pytest.approx([0.2, 0.6])
    # Risks that each leave out their own subject would give far less.
    assert found.calibration_slope.value == pytest.approx(1, abs=0.1)
    return at, found


ARMS_AUC = (24 * 32 + (24 * 16 + 8 * 32) / 2) / (32 * 48)


@pytest.mark.long
def test_a_model_of_the_arm_has_the_arms_own_auc(tmp_path, monkeypatch):
    """Ranking the left-out risks would lose every pair within an arm, and give 0.5."""
    smoothed = running.averaging.diagnostics.smoothed_weights

    def spoiled(log_weights):
        """The first subject's weights are useless, so that it needs a posterior of its own."""
        weights, shapes = smoothed(log_weights)
        if len(weights) > 1:
            weights[0], shapes[0] = np.arange(weights.shape[1]) == 0, 1
        return weights, shapes

    monkeypatch.setattr(running.averaging.diagnostics, "smoothed_weights", spoiled)
    at, found = two_arms(tmp_path, {}, posterior={"chains": 2})
    assert at.refitted == ("0",)
    assert found.auc.value == pytest.approx(ARMS_AUC)
    assert found.auc.lower < ARMS_AUC - 0.05 < ARMS_AUC + 0.05 < found.auc.upper


def test_folds_keep_an_arm_together(tmp_path):
    found = two_arms(tmp_path, {"parameters": "estimates", "folds": 5})[1]
    assert found.auc.value == pytest.approx(ARMS_AUC, abs=0.03)
