"""Two small tables for the docs: 200 words, and 40 sentences from a help desk.

No model made the vectors. Each is its topic's direction plus noise, so neighbours make sense.
"""

import numpy as np

DIM = 32
_WORDS = """
king queen man woman prince princess boy girl father mother
brother sister uncle aunt son daughter husband wife actor actress
cat dog horse cow sheep goat pig rabbit fox wolf
eagle owl sparrow crow duck goose swan robin gull heron
apple pear plum cherry peach grape lemon orange melon banana
bread butter cheese milk egg rice soup pasta honey salt
oak elm pine birch maple willow beech cedar ash fir
red green blue yellow black white brown grey pink purple
paris london rome berlin madrid vienna lisbon oslo dublin prague
river lake sea ocean stream pond bay coast shore island
rain snow wind storm cloud fog frost thunder hail sunshine
car bus train tram truck bicycle ship boat plane taxi
piano violin guitar flute drum trumpet cello harp organ horn
hammer saw drill wrench chisel nail screw axe pliers shovel
shirt coat hat scarf glove shoe sock dress skirt belt
table chair bed sofa desk shelf lamp mirror carpet cupboard
head hand foot arm leg eye ear nose knee shoulder
doctor nurse teacher lawyer farmer baker pilot judge tailor miner
tennis football golf hockey rugby cricket boxing rowing skiing chess
iron copper gold silver tin lead zinc steel bronze nickel
"""
# Each topic ends with its first two sentences in German.
_SENTENCES = {
    "billing": [
        "Invoices are sent on the first of each month.",
        "You can pay by card or by bank transfer.",
        "Download old invoices from the billing page.",
        "A failed payment is tried again after three days.",
        "All prices include sales tax.",
        "Yearly plans cost a fifth less.",
        "Cancel your subscription at any time.",
        "Discount codes are entered at checkout.",
        "Rechnungen kommen am Ersten jedes Monats.",
        "Sie zahlen per Karte oder Bankeinzug.",
    ],
    "shipping": [
        "Parcels arrive within three working days.",
        "Track your parcel with the link in our email.",
        "Delivery is free for large orders.",
        "We ship to most countries in Europe.",
        "Express orders leave on the same day.",
        "The courier rings twice and leaves a note.",
        "Change the address before the order ships.",
        "Heavy goods come on a pallet.",
        "Pakete kommen in drei Werktagen an.",
        "Verfolgen Sie Ihr Paket mit dem Link in der Mail.",
    ],
    "account": [
        "Reset your password from the login page.",
        "Turn on two-factor authentication in the settings.",
        "Five wrong passwords lock the account for an hour.",
        "Confirm a new email address to use it.",
        "Deleting your account erases all your data.",
        "Invite colleagues from the team page.",
        "Only an owner can change roles.",
        "Sessions end after thirty idle days.",
        "Setzen Sie Ihr Passwort auf der Startseite neu.",
        "Aktivieren Sie den zweiten Faktor im Profil.",
    ],
    "returns": [
        "Return any item within thirty days.",
        "Refunds reach your card in about a week.",
        "Print the return label at home.",
        "Send us a photo of any damaged goods.",
        "Exchanges for another size are free.",
        "Gift cards cannot be returned.",
        "The warranty covers repairs for two years.",
        "Keep the original box if you can.",
        "Sie haben einen Monat Zeit zum Umtausch.",
        "Erstattungen dauern etwa eine Woche.",
    ],
}
_random = np.random.default_rng(0)


def near(vectors, noise):
    return np.float32(vectors + noise * _random.standard_normal(np.shape(vectors)) / DIM**0.5)


def _in_groups_of_ten(groups):
    return near(near(np.zeros((groups, DIM)), 1).repeat(10, axis=0), 0.7)


WORDS = _WORDS.split()
WORD_VECTORS = _in_groups_of_ten(20)
# The first twenty words are pairs of male and female, which differ in one direction.
WORD_VECTORS[1:20:2] = near(WORD_VECTORS[0:20:2] + near(np.zeros(DIM), 0.5), 0.15)
WORD_VECTORS = WORD_VECTORS.round(4)

IDS = [f"{topic}-{number}" for topic in _SENTENCES for number in range(1, 11)]
TEXTS = [text for texts in _SENTENCES.values() for text in texts]
LANGS = (["en"] * 8 + ["de"] * 2) * 4
TOPICS = [key.partition("-")[0] for key in IDS]
VECTORS = _in_groups_of_ten(4)
VECTORS[8::10], VECTORS[9::10] = near(VECTORS[0::10], 0.2), near(VECTORS[1::10], 0.2)

# Each question, and the sentence that answers it.
QUESTIONS = {
    "When do I get my bill?": "billing-1",
    "Where is my package?": "shipping-2",
    "I cannot sign in": "account-1",
    "When will I get my money back?": "returns-2",
    "It arrived broken": "returns-4",
}
QUERIES = near(VECTORS[[IDS.index(key) for key in QUESTIONS.values()]], 0.6)
# The same words, as another model might place them.
OTHER_WORD_VECTORS = near(WORD_VECTORS[:, ::-1], 0.5)
