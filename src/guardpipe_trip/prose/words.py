"""The word classes that the prose rules use, all in folded form."""

from __future__ import annotations

from guardpipe_trip.facts.countries import countries
from guardpipe_trip.names import fold


def _words(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


FUNCTION_WORDS = _words("""
    a about above across after afterwards again against all along alongside also although among an
    and another any are around as at be because before behind below beneath beside between beyond
    both but by can could despite do does dont during each either else even every few finally for
    from he her here heres his how however i id if ill im in inside instead into is it its ive just
    later lets like many may meanwhile might more most much must my near nearby next no not now of
    off on once onto opposite or otherwise our out outside over past per perhaps please plus she
    should since so some still such than that thats the their then there theres these they this
    those though through throughout to today tomorrow tonight too toward towards under unless unlike
    until up upon via we well were what whats when where whether which while who why will with
    within without would yes yet you youll your youre
""")

VERBS = _words("""
    add admire allow apply arrive ask attend avoid begin board book bring browse buy carry catch
    check choose climb combine consider continue cross depart dine discover download drink drive
    drop eat end enjoy enter expect experience explore find finish fly follow get give go grab have
    head hike hire hit hop join keep leave look make meet miss order pack pair pay photograph pick
    plan reach recommend relax remember rent reserve return ride sample save savor savour say see
    sip skip sleep spend start stay stop stroll take taste tour try unwind use visit walk wander
    watch wear
""")

SIGHTS = _words("""
    abbey aquarium arena basilica bazaar beach bridge castle cathedral cemetery center centre chapel
    church citadel conservatory convent dera fort fortress fountain gallery garden gardens grove
    hall ji jingu jinja library lighthouse mansion market mausoleum memorial monastery monument
    mosque museum observatory pagoda palace park pavilion planetarium ruins sanctuary shrine square
    stadium synagogue taisha temple theater theatre tomb tower viewpoint zoo
""")
"""Kinds of sight, which English may add to a verified name: "Kinkaku-ji Temple"."""

BUSINESSES = _words("""
    alehouse apartments arcade arms atelier bakehouse bakery bar baths bistro books bookshop
    bookstore boutique brasserie brewery brewing cabaret cafe canteen cantina casino cellar cellars
    cinema club company creamery deli delicatessen diner distillery eatery emporium grill guesthouse
    hammam hostel hotel house inn izakaya kitchen lodge lookout lounge mall motel onsen parlor
    parlour patisserie pizzeria pub resort restaurant roasters roastery rooftop room rooms ryokan
    saloon shack shop spa speakeasy steakhouse store studio suites tavern taverna teahouse tearoom
    terrace vineyard vineyards winery workshop
""")

LEADING_KINDS = _words("""
    adega albergo auberge bodega boulangerie caffe casa castello castelo castillo catedral
    cervejaria chateau chez chiesa convento eglise enoteca fonda galeria galerie galleria gasthaus
    gasthof hacienda hostal iglesia igreja jardim jardin kafe konditorei locanda maison marche
    mercado mercato meson mirador miradouro mosteiro musee museo museu osteria palacio palais
    palazzo parc parque parrilla pensao pension piazza plaza posada pousada praca pura quinta
    restaurante riad ristorante taberna tasca teatro templo torre trattoria villa warung wat
""")
"""Kinds of venue in languages that put the kind first. Words in -eria and -erie count too."""

NOT_VENUES = _words("""
    age air airlines airport airways alps app avenue bay boulevard card carnival century city class
    coast cuisine day district dynasty empire era eve express fair ferry festival games glacier
    guide heritage island islands kingdom lights line maps matsuri metro mountains neighborhood
    neighbourhood ocean parade pass period prefecture province quarter rail railway region republic
    revival revolution river road route sea season site standard station street style subway ticket
    tickets time town valley war ward week year
""")
"""A name that ends in one of these is an area, a service or a time."""

GENERIC = _words("""
    accommodation activities activity admission adventure afternoon airbnb am amazing amex ancient
    april arabic architecture area arrival art arts atm atms attraction attractions august authentic
    autumn average aztec baggage baroque basque beautiful best bites bolt booking botanical
    breakfast brunch budget bus buses byzantine cajun cash casual catalan central charming cheap
    checkin checkout choice christmas classic closed cocktail cocktails code coffee cooking cost
    costs cozy crawl credit creole cruise culinary cultural culture currency customs daily dawn
    december deco delight departure departures dessert desserts details dining dinner discovery
    diwali dollar downtown dress drinks dusk early east easter eid english entrance entry estimate
    estimated euro evening excursion exit exploration fall family famous farewell february fee fees
    fi final fine first flavor flavour flight flights food free friday full gate gems gift google
    gothic gras guided half halloween hanami hidden highlights hindi hindu historic historical
    history holi home hopping hour hours iconic immigration inca included info information instagram
    january journey july june language last late latte leisure lent level local location lodging
    londoner low lunch luxury lyft main malay mandarin march mardi mastercard maya meal meals menu
    michelin mid midday midnight modern monday morning mughal museums music muslim name nature new
    night nightfall nightlife nights none noon north note notes nouveau november october old open
    opening option optional options ottoman overnight overview own pace parking parks passover pm
    popular price prices private public quiet rain ramadan range rate reception recommendation
    recommendations recommended relaxation relaxed relaxing renaissance reservation rest restaurants
    roman safety saturday scenic seafood second self september service shinto shopping shrines
    sights sightseeing sikh snack snacks south souvenir spring suggested suggestion summer sunday
    sunrise sunset taxi tbd temples terminal thanksgiving thursday tip tipping tips top total tours
    traditional train tram transfer transit transport transportation travel trip tuesday type uber
    unesco vegan vegetarian view views viking visa visits walking water weather wednesday weekend
    welcome west whatsapp wi wifi winter wonder yorker zen
""")
"""Words that headings and labels capitalise. A name needs some other word."""

TITLES = _words("""
    architect artist author captain chef composer dr driver duke emperor empress family fans general
    guide host king lord novelist owner painter pharaoh poet pope president prince princess queen
    saint shah shogun singer sultan tsar writer
""")

DISHES = _words("""
    ale baklava bbq beef beer bibimbap biryani bratwurst bread burger cake carbonara ceviche cheese
    chicken chowder churros crab cream croissant curry currywurst dim duck dumplings eggs espresso
    falafel fish fondue gelato goreng goulash kebab laksa mezze nata noodles paella pasta pho pie
    pierogi pizza pork pudding ramen rice risotto roast sachertorte salad sandwich sangria sausage
    schnitzel soup spritz steak stew sushi tacos tagine tapas tart tea wine
""")

COUNTRIES = _words("africa america asia england eu europe scotland wales") | {
    fold(name) for country in countries().values() for name in country.names
}

DEMONYMS = _words("brit briton dane finn kiwi pole spaniard swede turk") | {
    fold(name) for country in countries().values() for name in country.demonyms
}

CITIES = _words("""
    amsterdam athens auckland bali bangkok barcelona beijing berlin bogota boston brussels budapest
    buenos_aires cairo cape_town chicago copenhagen delhi doha dubai dublin edinburgh florence
    frankfurt geneva hanoi helsinki istanbul jakarta kuala_lumpur kyoto lima lisbon london
    los_angeles madrid manila marrakech melbourne miami milan montreal moscow mumbai munich nairobi
    naples new_york osaka oslo paris porto prague rio_de_janeiro rome san_francisco santiago
    sao_paulo seattle seoul seville shanghai stockholm sydney taipei tokyo toronto vancouver venice
    vienna warsaw washington zurich
""")
"""Large cities, which prose names in passing."""
